import re

import cv2
import pytest

from adapt_core.gate import CheckSet
from panoseg.bundle import Bundle
from tests.adapt_core.gate.test_gate import judge, street, street_labels
from tests.support.bundles import tiny_bundle
from tests.support.sabotage import sabotaged, shifted

FRAMES = [street(seed) for seed in range(4)]


@pytest.fixture
def models(tmp_path):
    old = tiny_bundle(tmp_path / "old", name="Monday <i>")
    new = sabotaged(old, shifted(sky=-1e4), tmp_path / "new")
    return Bundle(new.path, new.manifest.model_copy(update={"name": "Tuesday"})), old


def test_the_page_speaks_plainly(models, tmp_path):
    new, old = models
    verdict = judge(new, old, old, FRAMES, None, tmp_path)
    page = (tmp_path / "gate.html").read_text()
    assert "<h1>Tuesday should not fly: the gate rejected it.</h1>" in page
    assert "<li>Against Monday &lt;i&gt;, it loses sky" in page and "<i>," not in page
    assert "kept/" not in page and page.index(new.manifest.id) > page.rindex("</table>")
    assert '<i style="background: #4682b4"></i>sky' in page
    assert "<th>sky</th><td>0.00</td><td>100.00</td><td>-100.00 (-100.0 to -100.0)</td>" in page
    assert "<th>Share kept of sky</th><td>0.000</td><td>at least 0.25</td><td>failed</td>" in page
    assert len(re.findall("<td>failed</td>", page)) == len(verdict.vetoes)
    assert verdict.running_id == old.manifest.id
    assert ("kept/sky", old.manifest.id) in [(veto.measure, veto.against_id) for veto in verdict.vetoes]


def test_a_check_set_gets_a_table_and_its_verdict_is_closed_to_answers(models, tmp_path):
    for seed in range(3):
        for folder, picture in (("images", street(seed)[..., ::-1]), ("labels", street_labels(seed))):
            (tmp_path / folder).mkdir(exist_ok=True)
            cv2.imwrite(str(tmp_path / folder / f"{seed}.png"), picture)
    new, old = models
    verdict = judge(new, old, old, FRAMES, None, tmp_path, check_set=CheckSet(tmp_path / "images", tmp_path / "labels"))
    table = (tmp_path / "gate.html").read_text().partition("On the labelled check set, %")[2].partition("</table>")[0]
    assert re.search(r"<th>mIoU</th><td>[\d.]+</td><td>100.00</td><td>-[\d.]+ \(", table)
    assert (verdict.decision, verdict.running_id) == ("reject", None)
