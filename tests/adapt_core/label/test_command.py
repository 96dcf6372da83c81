import signal

import cv2
import numpy as np
import pytest

from adapt_core.label.__main__ import main


def test_a_log_with_nothing_to_show_ends_the_command_with_one_line(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    cv2.imwrite(str(tmp_path / "black.png"), np.zeros((64, 128, 3), np.uint8))
    with pytest.raises(SystemExit, match="1"):
        main(["--logged-bag", str(tmp_path), "--task", "panorama", "--no-browser"])
    assert capsys.readouterr().err.startswith("error: there is no frame to label")
