"""Which pieces of wire continue each other, across a crossing wire, a merged bundle or a gap in the mask."""

import numpy as np

from panoseg.wires.crossings import roughness, wire_chance
from panoseg.wires.curves import Curves

LONGEST_GAP = 0.1  # of the frame's longer side. A stretch where the network almost saw wire counts for less.
GAP_PER_LENGTH = 1.5  # of the geometric mean of both pieces' lengths
_TANGENT_LENGTH = 0.15  # of the frame's longer side
_ENDS = np.array([-1.0, 1.0])
_INWARDS = np.array([0 * _ENDS, _ENDS])[:, None]
_ALONG_GAP = (np.arange(8)[:, None] + 0.5) / 8


def joined(pieces: Curves, mask: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """For each piece, the number of its wire. Each end is joined at most once, the best fits first."""
    wires = list(range(len(pieces.scores)))
    members = [[piece] for piece in wires]
    taken: set[int] = set()
    for one, other in _possible_joins(pieces, mask, confidence):
        kept, merged = wires[one // 2], wires[other // 2]
        if one not in taken and other not in taken and kept != merged:
            taken.update((one, other))
            members[kept] += members[merged]
            for piece in members[merged]:
                wires[piece] = kept
    return np.array(wires)


def _possible_joins(pieces: Curves, mask: np.ndarray, confidence: np.ndarray) -> list[list[int]]:
    """Pairs of ends, the best first. Piece n has the ends 2n and 2n + 1."""
    if len(pieces.scores) < 2:
        return []
    frame_length, lengths = max(mask.shape), pieces.lengths
    base = np.minimum(lengths, _TANGENT_LENGTH * frame_length)
    ends, behind = pieces.points_at(_ENDS - _INWARDS * (2 * base / lengths)[:, None]).reshape(2, -1)
    tangents = ends - behind
    tangents /= np.abs(tangents)
    widths, base, lengths = pieces.widths_at(_ENDS).ravel(), base.repeat(2), lengths.repeat(2)
    slack = roughness(mask) + 0.15 * widths
    wobble = 0.01 + 1.5 * slack / base  # of the tangent, in radians

    # A rough test of all pairs, by matrix products: each end must lie near the other's tangent.
    places = np.array([ends.real, ends.imag, np.ones(len(ends))], np.float32)
    own, opening = ends * tangents.conj(), 2 * wobble + 0.04
    normals = np.array([-tangents.imag, tangents.real, -own.imag], np.float32)
    cones = np.array([opening * tangents.real, opening * tangents.imag, 4 * slack - opening * own.real], np.float32)
    in_cone = np.abs(normals.T @ places) < cones.T @ places
    one, other = np.divmod((in_cone & in_cone.T).ravel().nonzero()[0], len(ends))
    facing = (one // 2 < other // 2) & ((tangents[one] * tangents[other].conj()).real < -0.8)
    if not facing.any():
        return []
    pair = np.array([one[facing], other[facing]])

    across = ends[pair[1]] - ends[pair[0]]
    gap, tangent, width = np.abs(across), tangents[pair], widths[pair]
    seen = across * tangent.conj()
    drift = wobble[pair] + 0.1 * gap / frame_length
    aside = seen.imag / (slack[pair].max(axis=0) + gap * drift)
    turn = (tangent[0] * tangent[1].conj()).imag / (drift.sum(axis=0) + 0.02)
    swelling = (width[0] - width[1]) / (roughness(mask) + 0.5 * width.min(axis=0))
    misfit = (aside**2).sum(axis=0) + turn**2 + swelling**2
    chances = wire_chance(mask, confidence, ends[pair[0]] + _ALONG_GAP * across)
    bare = gap * np.maximum(1 - 2 * chances, 0).sum(axis=0) / len(_ALONG_GAP)
    longest = np.minimum(LONGEST_GAP * frame_length, GAP_PER_LENGTH * np.sqrt(lengths[pair].prod(axis=0)))
    possible = (misfit < 4) & (bare < longest) & (seen.real[0] > -0.5 * base[pair].min(axis=0))
    cost = misfit + 1.5 * np.log(gap + 0.02 * frame_length) + 2 * bare / longest
    return pair.T[possible][cost[possible].argsort()].tolist()
