"""Record what cv_bridge makes of random messages, as the oracle for the decoder.

cv_bridge does not run on numpy 2, so its answers are kept in answers.npz. They come from Debian 12's version 1.16.2:

    apt install python3-cv-bridge python3-sensor-msgs && /usr/bin/python3 record.py
"""

from pathlib import Path

import numpy as np
from cv_bridge import CvBridge
from sensor_msgs.msg import Image

WIDTH, HEIGHT = 8, 6  # unpadded, since cv_bridge's Python side ignores `step`
CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "mono": 1}
CHANNELS |= {f"bayer_{pattern}": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")}
PIXEL_BYTES = {f"{name}{8 * n}": channels * n for name, channels in CHANNELS.items() for n in (1, 2)} | {"yuv422": 2}

rng, answers = np.random.default_rng(0), {}
for encoding, pixel_bytes in PIXEL_BYTES.items():
    for big_endian in (0, 1):
        data = rng.integers(0, 256, (HEIGHT, WIDTH * pixel_bytes), np.uint8)
        message = Image(None, HEIGHT, WIDTH, encoding, big_endian, data.shape[1], data.tobytes())
        answers[f"{encoding} {big_endian} data"] = data
        answers[f"{encoding} {big_endian} rgb"] = CvBridge().imgmsg_to_cv2(message, "rgb8")
np.savez_compressed(Path(__file__).with_name("answers.npz"), **answers)
