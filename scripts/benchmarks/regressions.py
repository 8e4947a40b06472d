"""Wall time until a real regression's culprit and its parent have been seen, beside `git bisect run`."""

import argparse
import csv
import json
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from . import Missing, heading, measure, require, row
from ._race import Case, check_out, firstbad_bisect, git, git_bisect


@dataclass
class Watched:
    seen: float
    """Seconds until both were reported."""
    done: float
    builds: int
    outcome: str


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument(
        "--regressions",
        type=Path,
        metavar="FILE",
        help="tab-separated, with columns program, good, bad and culprit; beside it each program "
        "and what it must print, in NAME.expect",
    )
    group.add_argument("--regressions-repo", type=Path, metavar="DIR")
    group.add_argument("--regressions-build", metavar="CMD")
    group.add_argument("--regressions-artifact", action="append", default=[], metavar="PATH")
    group.add_argument("--regressions-run", metavar="LINE", help="a RUN line for the programs")
    group.add_argument("--regressions-slots", default="1", metavar="N", help="for firstbad [1]")
    group.add_argument(
        "--regressions-stored",
        action="store_true",
        help="then store every build of the first case's range, and ask its cases afresh",
    )


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    given = ["regressions", "regressions_repo", "regressions_build", "regressions_run"]
    if not all(getattr(arguments, name) for name in given):
        raise Missing("--regressions, with its -repo, -build and -run")
    require("timeout")
    with arguments.regressions.open() as table:
        records = list(csv.DictReader(table, delimiter="\t"))
    heading("Case", "`git bisect run`", "Until both are seen", "The rest", "Builds", "Outcome")
    peers, ours = [], []
    for record in records:
        case = case_of(arguments, record, arguments.regressions.parent / record["program"])
        tree = check_out(case, scratch / "peer")
        started = time.monotonic()
        git_bisect(case, tree, case.build)
        peers.append(time.monotonic() - started)
        shutil.rmtree(tree)
        ours.append(found := watch(arguments.firstbad, case, scratch / "state"))
        times = (f"{s:.1f} s" for s in (peers[-1], found.seen, found.done - found.seen))
        row(record["program"], *times, found.builds, found.outcome)
    seen, rest = sum(found.seen for found in ours), sum(f.done - f.seen for f in ours)
    share = f"{seen:.1f} s ({seen / sum(peers):.0%})"
    row("All", f"{sum(peers):.1f} s", share, f"{rest:.1f} s", sum(f.builds for f in ours), "")
    if arguments.regressions_stored:
        ask_again(arguments, list(zip(records, peers, strict=True)), scratch)


def ask_again(
    arguments: argparse.Namespace, timed: list[tuple[dict[str, str], float]], scratch: Path
) -> None:
    good, bad = timed[0][0]["good"], timed[0][0]["bad"]
    print("\nWith the range's builds stored:\n")
    heading("Case", "`git bisect run`", "Until both are seen", "Faster", "Builds in all")
    for number, (record, peer) in enumerate(timed):
        if (record["good"], record["bad"]) != (good, bad):
            continue
        # Under another name and with one more line, it has no verdicts yet.
        old, new = arguments.regressions.parent / record["program"], scratch / f"new{number}"
        new.with_suffix(old.suffix).write_bytes(old.read_bytes() + b"\n")
        shutil.copy(old.with_suffix(".expect"), new.with_suffix(".expect"))
        if number == 0:
            case = case_of(arguments, record, old)
            project: list[str | Path] = ["--repo", case.repo, "--state", scratch / "state"]
            for commit in git(case.repo, "rev-list", "--reverse", f"{good}..{bad}").split():
                replay = [
                    arguments.firstbad,
                    "replay",
                    *project,
                    "--build",
                    case.build,
                    "--rev",
                    commit,
                ]
                measure([*replay, *case.question], statuses=(0, 1, 2))
        case = case_of(arguments, record, new.with_suffix(old.suffix))
        found = watch(arguments.firstbad, case, scratch / "state")
        faster = f"{peer / found.seen:.0f}x"
        row(record["program"], f"{peer:.1f} s", f"{found.seen:.2f} s", faster, found.builds)


def case_of(arguments: argparse.Namespace, record: dict[str, str], program: Path) -> Case:
    program, line = program.absolute(), arguments.regressions_run
    script = line.replace("%s", shlex.quote(str(program))).replace("%t", "./bench.out")
    check = (
        f"({script}) >bench.txt && cmp bench.txt {shlex.quote(str(program.with_suffix('.expect')))}"
    )
    artifacts = [word for path in arguments.regressions_artifact for word in ("--artifact", path)]
    slots = ["--slots", arguments.regressions_slots]
    return Case(
        arguments.regressions_repo,
        record["good"],
        record["bad"],
        record["culprit"],
        arguments.regressions_build,
        ["timeout", "1", "sh", "-c", check],
        [*artifacts, *slots, "--timeout", "1s", "--run", line, program],
    )


def watch(program: Path, case: Case, state: Path) -> Watched:
    """Goes by the progress lines, each of which names a commit that was tested."""
    pair = git(case.repo, "rev-list", "--parents", "-1", case.culprit).split()
    unseen, seen, started = {id[:12] for id in pair}, None, time.monotonic()
    with tempfile.TemporaryFile() as stdout:
        command = firstbad_bisect(program, case, state, case.build)
        with subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True) as child:
            for line in child.stderr or []:
                if not line.lstrip().startswith(("trial", "Provisional")):
                    unseen -= set(line.split())
                if not unseen and seen is None:
                    seen = time.monotonic() - started
        done = time.monotonic() - started
        stdout.seek(0)
        answer = json.load(stdout)
    is_among = case.culprit in [answer["culprit"], *answer["suspects"]]
    outcome = answer["outcome"] + ("" if is_among else ", WRONG")
    return Watched(seen or done, done, answer["builds"], outcome)
