import numpy as np

from export.references import choose_references


def label(rgb):
    return rgb[..., 0] // 64


def test_a_frame_with_a_rare_class_is_kept():
    frames = [np.zeros((64, 128, 3), np.uint8) for _ in range(6)]
    for frame in frames:
        frame[:32] = 64
    frames[4][:20, :40] = 255
    references = choose_references(label, frames, "panorama", (128, 64))
    assert len(references) == 3 and any((mask == 3).any() for _, mask in references)


def test_frames_with_one_class_are_joined_by_drawn_scenes():
    references = choose_references(label, [np.zeros((300, 100, 3), np.uint8)], "powerline", (256, 128))
    assert len(np.unique(references[0][1])) > 1


def test_wire_frames_are_cut_not_scaled():
    frame = np.random.default_rng(0).integers(0, 256, (40, 300, 3), np.uint8)
    ((rgb, _),) = choose_references(label, [frame], "powerline", (128, 64))
    assert rgb.shape == (64, 128, 3) and np.array_equal(rgb[:40], frame[:, 86:214])
