import numpy as np
import pytest

from adapt_core.gate.evidence import CandidateOpinion, EarlierOpinion, Scene
from adapt_core.gate.vetoes import Case, panorama_findings, wires_kept


@pytest.mark.parametrize(("kept", "found_elsewhere", "vetoed"), [(20, 0, True), (20, 90, False), (5, 200, True)])
def test_a_class_may_move_further_than_it_may_shrink(kept, found_elsewhere, vetoed):
    old, new = np.zeros((2, 1, 1000), np.uint8)
    old[:, :100] = new[:, :kept] = new[:, 500 : 500 + found_elsewhere] = 1
    scene = Scene(old, old, np.full(old.shape, 1 / old.size), held_out=False)
    case = Case(scene, CandidateOpinion(new, new, new), EarlierOpinion(old, old, old, old))
    findings = {finding.name: finding for finding in panorama_findings([case] * 3, ("road", "terrain"))}
    assert findings["kept/terrain"].failed == vetoed


@pytest.mark.parametrize(("length", "vetoed"), [(850, True), (950, False)])
def test_losing_a_seventh_of_the_sure_wires_is_vetoed(length, vetoed):
    old, new = np.zeros((2, 20, 1000), np.uint8)
    old[10] = new[10, :length] = 1
    scene = Scene(old, old, np.full(old.shape, 1 / old.size), held_out=False)
    (finding,) = wires_kept([Case(scene, CandidateOpinion(new, new, new), EarlierOpinion(old, old, old, old))] * 3)
    assert finding.failed == vetoed
