"""How often blind questions end in a wrong verdict, and how many answers they take. One answer in twenty is wrong.

python -m benchmarks.comparison                           # in simulation
python -m benchmarks.comparison SET BUNDLE BUNDLE [...]   # each pair of real models, answered from SET/answers
"""

import argparse
from collections import Counter
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from adapt_core.adaptation.recordings import Recording
from adapt_core.comparison import NEITHER, SKIP
from adapt_core.comparison.disputes import Disputes, FrameDisputes, Vocabulary
from adapt_core.comparison.frames import unknown_training, unseen_stills
from adapt_core.comparison.record import Answers
from adapt_core.comparison.sequence import MOST_QUESTIONS, WRONG_ANSWERS, Tally, estimate
from adapt_core.comparison.session import masks_of
from panoseg.bundle import Bundle
from panoseg.bundle.manifest import short_names
from panoseg.camera import Camera
from panoseg.images.class_ids import UNLABELLED
from panoseg.labels.classes import read_classes
from panoseg.scoring.scores import ClassScorer
from tests.support.comparisons import chances_of, is_error, simulate

# The true difference, the points at stake, and the share of points at which neither model is right.
CASES = [(0, 25, 0), (0, 25, 0.2), (0, 8, 0.2), (3, 8, 0.2), (5, 10, 0.2), (5, 15, 0.2), (5, 25, 0.2), (10, 25, 0.2)]
TARGET_ANSWERS = 60


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def simulated(runs):
    row("Difference", "At stake", "Neither", "Wrong verdict", "Interval ever misses", "Undecided", "Median answers")
    for difference, at_stake, neither in CASES:
        rng = np.random.default_rng(0)
        endings = [simulate(chances_of(difference, at_stake, neither), at_stake, rng) for _ in range(runs)]
        outcomes = [ending.estimate.outcome for ending in endings]
        shares = (
            [is_error(outcome, difference) for outcome in outcomes],
            [ending.ever_missed for ending in endings],
            [outcome == "undecided" for outcome in outcomes],
        )
        answers = np.median([ending.answers for ending in endings])
        row(difference, at_stake, f"{neither:.0%}", *(f"{np.mean(one):.1%}" for one in shares), f"{answers:.0f}")


def answered(disputes, labels, names, rng):
    points = disputes.draw(MOST_QUESTIONS, rng)
    stakes = {"at_stake": disputes.at_stake, "counted": disputes.counted}
    answers = Answers(candidate_id="", baseline_id="", frames=list(labels), points=points, **stakes)
    while not answers.is_finished:
        point = points[len(answers.answers)]
        label, choice = labels[point.frame][point.y, point.x], SKIP
        if label != UNLABELLED:
            choice = names[label] if names[label] in point.choices else NEITHER
            if rng.random() < WRONG_ANSWERS:
                choice = str(rng.choice([other for other in (*point.choices, NEITHER) if other != choice]))
        answers = answers.with_answers(*answers.answers, choice)
    return answers


def real(folder, bundles, runs, labelled_only):
    manifests, groups = [bundle.manifest for bundle in bundles], read_classes(folder / "classes.yaml")
    stills = unseen_stills([Recording(folder / "log", None, Camera())], None, manifests)
    print(*unknown_training(manifests), f"{len(stills)} frames, {runs} runs a pair", sep="\n")
    labels = {still.name: cv2.imread(str(folder / "answers" / f"{still.name}.png"), 0) for still in stills}
    masks = dict(zip(labels, masks_of(stills, bundles), strict=True))
    members = {name: (name, *found) for name, found in groups.items()}
    scorers = [ClassScorer(members, manifest.classes) for manifest in manifests]
    for name, label in labels.items():
        for scorer, mask in zip(scorers, masks[name], strict=True):
            scorer.add(scorer.compare(mask, label))
            if labelled_only:
                mask[label == UNLABELLED] = UNLABELLED
    scores, names = [scorer.scores()["miou"] for scorer in scorers], short_names(manifests)
    titles = "Better", "Worse", f"Better within {TARGET_ANSWERS}", "Median answers", "Skipped", "Answers read"
    row("Models", "True difference", "Pooled estimate", "At stake", *titles)
    for old, new in combinations(np.argsort(scores), 2):
        vocabulary = Vocabulary.of(manifests[new], manifests[old], groups)
        frames = [FrameDisputes.of(name, (found[new], found[old]), vocabulary) for name, found in masks.items()]
        disputes = Disputes(frames, vocabulary)
        ends = [answered(disputes, labels, list(groups), np.random.default_rng(seed)) for seed in range(runs)]
        outcomes, asked = Counter(end.estimate.outcome for end in ends), [len(end.answers) for end in ends]
        soon = sum(end.estimate.outcome == "better" and len(end.answers) <= TARGET_ANSWERS for end in ends)
        tally = np.sum([end.tally for end in ends], axis=0)
        row(
            f"{names[new]} against {names[old]}",
            f"{scores[new] - scores[old]:.1f}",
            f"{estimate(Tally(*tally), disputes.at_stake, disputes.counted).difference:.1f}",
            f"{disputes.at_stake:.0f}",
            *(f"{count / runs:.0%}" for count in (outcomes["better"], outcomes["worse"], soon)),
            f"{np.median(asked):.0f}",
            f"{1 - tally.sum() / max(sum(asked), 1):.0%}",
            sum(asked),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path, nargs="?", help="a folder with log/, answers/ and classes.yaml")
    parser.add_argument("bundles", type=Bundle.open, nargs="*")
    parser.add_argument("--runs", type=int, help="seeds for each row; 1000 in simulation, and else 40")
    parser.add_argument("--labelled-only", action="store_true", help="ask only where the set has a label")
    options = parser.parse_args()
    if options.set:
        real(options.set, options.bundles, options.runs or 40, options.labelled_only)
    else:
        simulated(options.runs or 1000)


if __name__ == "__main__":
    main()
