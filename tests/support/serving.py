"""Frames and bundles for the tests of the store, the swaps and the node."""

import time

import numpy as np

from panoseg import Segmenter
from panoseg.tasks import CITYSCAPES_CLASSES
from tests.support.bundles import tiny_bundle


def blocks(seed=0, size=(128, 64)):
    """Eight by four patches of random colour: every tiny panorama bundle labels them in its own varied way."""
    colours = np.random.default_rng(seed).integers(0, 256, (4, 8, 3), np.uint8)
    return np.repeat(np.repeat(colours, size[1] // 4, axis=0), size[0] // 8, axis=1)


def mask_by(bundle, rgb):
    with Segmenter(bundle, "onnxruntime", threads=1) as segmenter:
        return segmenter(rgb).mask


def constant_bundle(folder, **overrides):
    count = len(CITYSCAPES_CLASSES)
    return tiny_bundle(folder, linear=(np.zeros((count, 3)), np.arange(count)), **overrides)


def eventually(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value
