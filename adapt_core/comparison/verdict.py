"""What a finished comparison changes in the gate's verdict. It overrules a veto only where its answers speak of it."""

from collections.abc import Iterator

from adapt_core.adaptation.lineage import kept_original
from adapt_core.comparison.record import Answers, Point, tally_of
from adapt_core.data.people import PEOPLE
from adapt_core.gate.vetoes import FEWEST_SIGHTINGS
from panoseg.bundle import Manifest, Verdict
from panoseg.bundle.manifest import Veto
from panoseg.store import Store

# To settle a veto on one class: this many answers where the class was lost or gained, and this share for the candidate.
FEWEST_ANSWERS, LEAST_SUPPORT = 5, 0.8
# These stand in for the mean quality, which the answers measure. Any other veto names a fault that a mean can hide.
PROXIES = ("teacher_agreement_change", "teacher_agreement_change_overall")


def revised_verdict(
    candidate: Manifest, baseline: Manifest, answers: Answers, finding: str
) -> tuple[Verdict | None, list[str]]:
    """The new verdict, or None if the old one stands; and sentences that say why."""
    old, estimate = candidate.verdict, answers.estimate
    figures = {f"comparison/{name}": round(value, 2) for name, value in estimate._asdict().items()}
    measures = (old.measures if old else {}) | figures
    if not candidate.adapted:
        return None, []
    if estimate.outcome == "worse":
        rejection = Verdict(decision="reject", reasons=[finding], measures=measures)
        return rejection, ["The gate now rejects it, and this machine deploys it only with --force."]
    if old and old.decision == "promote":
        return None, ["The gate has promoted it, and that stands."]
    if estimate.outcome != "better":
        return None, ["The gate has not promoted it, and that stands."]
    if obstacles := list(_obstacles(candidate, baseline, answers)):
        return None, [f"The gate still does not promote it: {obstacle}." for obstacle in obstacles]
    assert old
    reasons = [finding, *(f"overruled: {reason}" for reason in old.reasons)]
    if not any(name.endswith("/kept/people") for name in old.measures) and _has_people(candidate):
        reasons.append("the gate's frames show too few people to check that they are still found")
    return Verdict(decision="promote", reasons=reasons, measures=measures), ["The gate now promotes it."]


def _obstacles(candidate: Manifest, baseline: Manifest, answers: Answers) -> Iterator[str]:
    verdict = candidate.verdict
    if not (verdict and verdict.running_id):
        yield "only a verdict that this version's gate reached without labels can be overruled"
        return
    if verdict.running_id != baseline.id:
        yield f"it would replace {verdict.running_id}, so compare it with that model{_place_of(verdict.running_id)}"
        return
    if len({point.frame for point, _ in answers.answered}) < FEWEST_SIGHTINGS:
        yield f"the answers must come from {FEWEST_SIGHTINGS} frames or more"
    if candidate.head.sees_wires and "running/kept/wires" not in verdict.measures:
        yield "nothing shows that it still finds real wires, which takes a log with wires or a labelled check set"
    if _has_people(baseline) and not _has_people(candidate):
        yield "it has no class for people"
    people = tally_of([(point, answer) for point, answer in answers.answered if answer.lower() in PEOPLE])
    if people.baseline > people.candidate + 1:  # one answer may be a slip
        yield f"it misses people at {people.baseline} of the points, and finds them at {people.candidate}"
    for veto in verdict.vetoes:
        if veto.against_id != baseline.id or not _is_settled(veto, answers, candidate.head.sees_wires):
            yield f"{veto.reason}; the answers do not show otherwise, and a labelled check set may"


def _is_settled(veto: Veto, answers: Answers, are_wires: bool) -> bool:
    """Never for lost people or wires: a sample that is mostly false ones does not show that no real one was lost."""
    kind, _, subject = veto.measure.partition("/")
    if kind in PROXIES:
        return True
    if subject.endswith("people") or kind not in ("kept", "growth") or (are_wires and kind == "kept"):
        return False

    def is_in_question(point: Point) -> bool:
        return (point.baseline if kind == "kept" else point.candidate) == ("wire" if are_wires else subject)

    tally = tally_of([(point, answer) for point, answer in answers.answered if is_in_question(point)])
    support = tally.candidate + (tally.neither if kind == "kept" else 0)  # either way, the lost class was not there
    return sum(tally) >= FEWEST_ANSWERS and support >= LEAST_SUPPORT * sum(tally)


def _place_of(bundle_id: str) -> str:
    """A run that starts from a checkpoint exports it by itself, so its user may never have seen that bundle."""
    stored = Store().find(bundle_id)
    path = stored.path if stored else kept_original(bundle_id)
    return f", which is in {path}" if path.is_dir() else ""


def _has_people(manifest: Manifest) -> bool:
    return any(name.lower() in PEOPLE for name in manifest.classes)
