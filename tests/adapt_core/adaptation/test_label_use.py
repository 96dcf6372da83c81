import numpy as np

from adapt_core.adaptation.label_use import split_frames
from tests.adapt_core.data.test_variety import place, saved, seen_again


def test_the_gate_gets_the_frames_that_move_from_a_mostly_parked_log(tmp_path, capsys):
    rng = np.random.default_rng(0)
    yard = place(rng)
    frames = saved(tmp_path, [place(rng) if 200 <= number < 250 else seen_again(rng, yard) for number in range(300)])
    training, held_out = split_frames(frames, [])
    assert len(held_out) >= 4 and set(held_out.paths) < set(frames.paths[200:250])
    assert len(training) + len(held_out) == 51
    assert "Left out 249 of 300 frames" in capsys.readouterr().out
