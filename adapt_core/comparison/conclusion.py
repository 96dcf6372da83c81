"""A finished comparison in plain words, and the bundle that carries its verdict."""

import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from adapt_core.comparison.record import Answers
from adapt_core.comparison.sequence import NEGLIGIBLE, Estimate, Outcome
from adapt_core.comparison.verdict import revised_verdict
from panoseg.bundle import Bundle, Verdict
from panoseg.bundle.manifest import short_names
from panoseg.files.durable import replacing
from panoseg.store.compared import compared_folder

HEADLINES: dict[Outcome, str] = {
    "better": "{new} is better than {old}",
    "worse": "{new} is worse than {old}",
    "no_real_difference": f"{{new}} and {{old}} differ by less than {NEGLIGIBLE:g} points",
    "undecided": "The answers cannot tell {new} from {old}",
}


class Conclusion(NamedTuple):
    outcome: Outcome
    estimate: Estimate
    headline: str
    details: list[str]  # sentences: the figures, then the gate's verdict and what to do
    bundle: Path | None  # the candidate with a new verdict, if the answers gave it one


def conclude(candidate: Bundle, baseline: Bundle, answers: Answers, name: str) -> Conclusion:
    """Bundles never change, so a new verdict is sealed into a copy, the folder `name`."""
    estimate = answers.estimate
    new, old = short_names([candidate.manifest, baseline.manifest])
    headline = HEADLINES[estimate.outcome].format(new=new, old=old)
    figures = (
        f"{estimate.difference:+.1f} points of {'wire IoU' if candidate.manifest.head.sees_wires else 'mIoU'} "
        f"(95% interval {estimate.low:+.1f} to {estimate.high:+.1f}), "
        f"from {len(answers.answered)} blind answers on {len(answers.frames)} frames"
    )
    verdict, why = revised_verdict(candidate.manifest, baseline.manifest, answers, f"{headline}: {figures}")
    path = _sealed(candidate, verdict, compared_folder() / name) if verdict else None
    details = [f"The difference is about {figures}.", *why]
    standing = verdict or candidate.manifest.verdict
    if estimate.outcome == "worse":
        details.append(f"Keep {old}. If {new} flies already, go back with `panoseg models rollback CAMERA`.")
    elif standing.decision == "promote" if standing else not candidate.manifest.adapted:
        details.append(f"To deploy it: panoseg models deploy {shlex.quote(str(path or candidate.path))}")
    return Conclusion(estimate.outcome, estimate, f"{headline}.", details, path)


def withdraw(name: str) -> None:
    shutil.rmtree(compared_folder() / name, ignore_errors=True)


def _sealed(candidate: Bundle, verdict: Verdict, folder: Path) -> Path:
    with replacing(folder) as draft:
        Bundle(candidate.path, candidate.manifest.model_copy(update={"verdict": verdict})).copy_to(draft)
    return folder
