"""Which frames of a log are kept from training."""

import numpy as np

MOST_HELD_OUT = 12
MOST_BLOCKS = 4


def split(n_frames: int) -> tuple[list[int], list[int]]:
    """(training, held-out) indices. Frames are held out in blocks, because neighbours in time look alike."""
    count = min(n_frames // 4, max(4, n_frames // 10), MOST_HELD_OUT)
    blocks = min(MOST_BLOCKS, max(1, count // 2))
    held_out: list[int] = []
    for index, block in enumerate(np.array_split(np.arange(count), blocks)):
        start = round((index + 0.5) * n_frames / blocks - len(block) / 2)
        held_out += range(start, start + len(block))
    return sorted(set(range(n_frames)) - set(held_out)), held_out
