"""`firstbad suspects` beside plain token overlap, on known culprits; also fits its weights."""

import argparse
import json
import math
import re
import statistics
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import Measured, Missing, heading, measure, row
from ._fit import FLOOR, Choice, fit, probabilities

FOLDS = 5
# What `bot/rank/model.rs` counts whatever the log says.
TRAITS = ["size", "no-source", "tidying", "enabling", "revert", "other-target"]
TOKEN = re.compile(r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z]+[0-9]*")


@dataclass
class Outcome:
    """How one ranking did on one case."""

    place: int
    """Ties count against it."""
    bits: float
    best: float
    """The probability of its first choice."""

    @classmethod
    def of(cls, shares: list[float], culprit: int) -> "Outcome":
        place = sum(share >= shares[culprit] for share in shares)
        return cls(place, -math.log2(shares[culprit]), max(shares))


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument(
        "--suspects-cases",
        type=Path,
        metavar="FILE",
        help="JSON lines with repo, good, bad, culprit, kind, hide (commits to leave out), and "
        "evidence (a log) or built and command (a build's folder, and a shell command to trace)",
    )
    group.add_argument(
        "--suspects-repo",
        nargs=2,
        action="append",
        metavar=("NAME", "DIR"),
        help="where a repository that the cases name is",
    )


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    if not arguments.suspects_cases:
        raise Missing("--suspects-cases")
    repos = dict(arguments.suspects_repo or [])
    cases = [json.loads(line) for line in arguments.suspects_cases.read_text().splitlines()]
    for name in {case["repo"] for case in cases} - set(repos):
        raise Missing(f"--suspects-repo {name} DIR")
    runs = [rank(arguments.firstbad, repos[case["repo"]], case, scratch) for case in cases]
    choices, shipped = [], []
    for case, ran in zip(cases, runs, strict=True):
        suspects = json.loads(ran.stdout)["suspects"]
        culprit = [suspect["commit"] for suspect in suspects].index(case["culprit"])
        choices.append(Choice([suspect["features"] for suspect in suspects], culprit))
        shipped.append(Outcome.of([suspect["probability"] for suspect in suspects], culprit))
    rankings = {"As shipped": shipped}
    has_logs = all("evidence" in case for case in cases)
    if has_logs:
        rankings["Cross-validated"] = cross_validate(choices)
        rankings["Token overlap"] = [overlap(repos[case["repo"]], case) for case in cases]
    else:
        rankings["Without the trace"] = list(map(untraced, runs, choices))
    print_rankings(rankings, [case["kind"] for case in cases])
    for name, times in ("Wall", [r.wall for r in runs]), ("CPU", [r.cpu for r in runs]):
        print(f"\n{name} time: median {statistics.median(times):.2f} s, most {max(times):.2f} s")
    if has_logs:
        weights = fit_with_blanks(choices)
        print("\nWeights:", ", ".join(f"{name} {weight:.2f}" for name, weight in weights.items()))


def rank(firstbad: Path, repo: str, case: dict[str, Any], scratch: Path) -> Measured:
    command: list[str | Path] = [firstbad, "suspects", "--json", "--repo", Path(repo).absolute()]
    command += ["--good", case["good"], "--bad", case["bad"]]
    command += [f"--exclude={commit}" for commit in case.get("hide", [])]
    if "evidence" not in case:
        # From a file, so that a telling name in the command gives nothing away.
        (scratch / "t").write_text(case["command"])
        return measure([*command, "--timeout=2s", "--", "sh", scratch / "t"], cwd=case["built"])
    (scratch / "log").write_text(case["evidence"])
    return measure([*command, "--log", scratch / "log"])


def fit_with_blanks(choices: list[Choice]) -> dict[str, float]:
    """Each case also counts without its log, so that the weights hold for a useless one."""
    blanks = [
        Choice([{k: v for k, v in c.items() if k in TRAITS} for c in case.commits], case.culprit)
        for case in choices
    ]
    return fit(choices + blanks, [*TRAITS, "size-beside-words"])


def cross_validate(choices: list[Choice]) -> list[Outcome]:
    weights = [
        fit_with_blanks([case for number, case in enumerate(choices) if number % FOLDS != fold])
        for fold in range(FOLDS)
    ]
    return [
        Outcome.of(probabilities(case, weights[number % FOLDS]), case.culprit)
        for number, case in enumerate(choices)
    ]


def untraced(ran: Measured, choice: Choice) -> Outcome:
    """Takes the trace's part out of the probabilities."""
    shares = [suspect["probability"] for suspect in json.loads(ran.stdout)["suspects"]]
    scores = [
        {"score": math.log(share - FLOOR / len(shares)) - features.get("execution", 0)}
        for share, features in zip(shares, choice.commits, strict=True)
    ]
    return Outcome.of(probabilities(Choice(scores, 0), {"score": 1}), choice.culprit)


def overlap(repo: str, case: dict[str, Any]) -> Outcome:
    """The peer: rare tokens of the log, worth 3 in paths, 2 in the subject and 1 in the diff."""
    log = ["git", "-C", repo, "log", "--no-renames", "-p", "-U0", "--format=%x01%H %s"]
    # It stops at a file that the repository lacks, and the commits after that score nothing.
    text = measure([*log, f"{case['good']}..{case['bad']}"], statuses=(0, 128)).stdout
    wanted = tokens(case["evidence"])
    found = {}
    for commit in ("\n" + text.decode(errors="replace")).split("\n\x01")[1:]:
        head, _, diff = commit.partition("\n")
        name, _, subject = head.partition(" ")
        paths = " ".join(re.findall(r"^diff --git (.*)", diff, re.MULTILINE))
        if name not in case.get("hide", []):
            found[name] = [wanted & tokens(part) for part in (diff[:20_000], subject, paths)]
    found.setdefault(case["culprit"], [])
    counts = Counter(pair for parts in found.values() for pair in numbered(parts))
    scores = [
        sum(worth * math.log(len(found) / counts[worth, token]) for worth, token in numbered(parts))
        ** 3
        + 1e-9
        for parts in found.values()
    ]
    shares = [0.75 * score / sum(scores) + 0.25 / len(scores) for score in scores]
    return Outcome.of(shares, list(found).index(case["culprit"]))


def tokens(text: str) -> set[str]:
    return {token.lower() for token in set(TOKEN.findall(text)) if len(token) > 2}


def numbered(parts: list[set[str]]) -> list[tuple[int, str]]:
    return [(worth, token) for worth, part in enumerate(parts, 1) for token in part]


def print_rankings(rankings: dict[str, list[Outcome]], kinds: list[str]) -> None:
    heading("Ranking", "Cases", "First", "Expected first", "Top five", "Median place", "Bits")
    for kind in [None, *sorted(set(kinds))] if len(set(kinds)) > 1 else [None]:
        for name, every in rankings.items():
            outcomes = [
                found for found, its in zip(every, kinds, strict=True) if kind in (None, its)
            ]
            row(
                name,
                f"{len(outcomes)} {kind or 'in all'}",
                f"{statistics.mean(found.place == 1 for found in outcomes):.0%}",
                f"{statistics.mean(found.best for found in outcomes):.0%}",
                f"{statistics.mean(found.place <= 5 for found in outcomes):.1%}",
                statistics.median(found.place for found in outcomes),
                f"{statistics.mean(found.bits for found in outcomes):.2f}",
            )
