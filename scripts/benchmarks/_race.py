"""Races `firstbad bisect` against `git bisect run` and a tested revert, counting compile work.

Both get the same build command and start from a built bad commit. Each build is logged with the
tree that it was of and the work that it took.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import heading, measure, row

# Logs the tree, the CPU time of the build and the time of day. bash is quicker to start than Python.
METER = """#!/bin/bash
sh -c "$1"; status=$?
{ git rev-parse HEAD^{tree}; times; echo "$EPOCHREALTIME"; } >"$2.last"
paste -s "$2.last" >>"$2"
exit $status
"""


@dataclass
class Case:
    repo: Path
    good: str
    bad: str
    culprit: str
    build: str
    test: list[str]
    """A command for `git bisect run`, run at the top of the build."""
    question: Sequence[str | Path] = ()
    """What firstbad is given in its place, if anything."""


@dataclass
class Built:
    tree: str
    work: float
    finished: float


@dataclass
class Result:
    """In full builds."""

    peer: float
    to_revert: float
    to_proof: float
    builds: int
    is_right: bool
    is_verified: bool


def git(repo: Path, *arguments: str | Path, stdin: bytes | None = None) -> str:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@localhost"]
    command = ["git", *identity, "-C", str(repo), *map(str, arguments)]
    ran = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if ran.returncode != 0:
        sys.exit(f"git {arguments[0]} failed:\n{ran.stderr.decode(errors='replace')}")
    return ran.stdout.decode(errors="replace").strip()


class Meter:
    """Wraps a build command. One that appends a number to `$WORK` is charged that, not its CPU."""

    def __init__(self, build: str, scratch: Path) -> None:
        self.log, self.stated, script = scratch / "builds", scratch / "work", scratch / "meter"
        script.write_text(METER)
        # Nothing in it may look like the name of an input, which firstbad would watch for changes.
        hidden = f"{shlex.quote(str(scratch))}/$(echo builds)"
        stated = f"WORK={shlex.quote(str(scratch))}/$(echo work)"
        self.command = f"{stated} bash {shlex.quote(str(script))} {shlex.quote(build)} {hidden}"

    def take(self) -> list[Built]:
        """The builds since this was last asked."""
        builds = []
        for line in self.log.read_text().splitlines() if self.log.exists() else []:
            tree, _, _, user, system, finished = line.replace(",", ".").split()
            builds.append(Built(tree, seconds(user) + seconds(system), float(finished)))
        if self.stated.exists():
            for built, work in zip(builds, self.stated.read_text().split(), strict=True):
                built.work = float(work)
        self.log.unlink(missing_ok=True)
        self.stated.unlink(missing_ok=True)
        return builds


def seconds(time: str) -> float:
    minutes, rest = time.removesuffix("s").split("m")
    return 60 * int(minutes) + float(rest)


def check_out(case: Case, folder: Path) -> Path:
    git(case.repo, "clone", "--quiet", "--shared", "--no-checkout", ".", folder)
    git(folder, "checkout", "--quiet", "--detach", case.bad)
    return folder


def git_bisect(case: Case, tree: Path, build: str) -> str:
    """Returns the commit that it names, or one of those that it cannot tell apart."""
    step = f"({build}) >/dev/null 2>&1 || exit 125; {shlex.join(case.test)} >/dev/null 2>&1"
    git(tree, "bisect", "start", case.bad, case.good)
    run = ["git", "bisect", "run", "sh", "-c", f"{step}; s=$?; [ $s -gt 125 ] && s=1; exit $s"]
    measure(run, cwd=tree, statuses=range(256))
    named = git(tree, "rev-parse", "refs/bisect/bad")
    git(tree, "bisect", "reset", "HEAD")
    return named


def firstbad_bisect(program: Path, case: Case, state: Path, build: str) -> list[str | Path]:
    ends = ["--good", case.good, "--bad", case.bad, "--reduce-for", "0s", "--json"]
    project: list[str | Path] = ["--repo", case.repo, "--state", state, "--build", build]
    return [program, "bisect", *project, *ends, *(case.question or ["--", *case.test])]


def race(program: Path, case: Case, scratch: Path, our_prefix: str = "") -> Result:
    """`our_prefix` goes before firstbad's build command, which alone has a use for the time."""
    meter = Meter(case.build, scratch)
    tree = check_out(case, scratch / "peer")
    measure(["sh", "-c", meter.command], cwd=tree)
    full = meter.take()[0].work
    named = git_bisect(case, tree, meter.command)
    git(tree, "checkout", "--quiet", "--force", "--detach", case.bad)
    # Where the revert conflicts, the peer is let off with taking the older side.
    revert = ["git", "revert", "--no-commit", "--strategy-option=theirs", named]
    measure(revert, cwd=tree, statuses=(0, 1))
    measure(["sh", "-c", meter.command], cwd=tree, statuses=range(256))
    peer = sum(built.work for built in meter.take())

    command = firstbad_bisect(program, case, scratch / "state", our_prefix + meter.command)
    answer = json.loads(measure(command, statuses=(0, 1)).stdout)
    builds = meter.take()[1:]
    revert_tree = tree_after(answer["revert"].get("patch_file"), case, tree)
    trees = [built.tree for built in builds]
    to_revert = builds[: trees.index(revert_tree) + 1] if revert_tree in trees else builds
    return Result(
        peer / full,
        sum(built.work for built in to_revert) / full,
        sum(built.work for built in builds) / full,
        len(builds),
        answer["culprit"] == case.culprit,
        answer["revert"]["status"] == "verified",
    )


def tree_after(patch: str | None, case: Case, tree: Path) -> str | None:
    if not patch:
        return None
    git(tree, "reset", "--quiet", "--hard", case.bad)
    git(tree, "apply", "--cached", patch)
    return git(tree, "write-tree")


def report(groups: dict[str, list[Result]]) -> None:
    """Prints mean compile work, in full builds."""
    peer = "`git bisect run` and a revert"
    heading("Cases", peer, "To the verified revert", "To the end", "Builds", "Right", "Verified")
    for name, results in groups.items():
        if not results:
            continue
        theirs = statistics.mean(result.peer for result in results)
        ours = [
            statistics.mean(result.to_revert for result in results),
            statistics.mean(result.to_proof for result in results),
        ]
        row(
            f"{len(results)} {name}",
            f"{theirs:.2f}",
            *(f"{work:.2f} ({theirs / work:.1f}x less)" for work in ours),
            f"{statistics.mean(result.builds for result in results):.1f}",
            sum(result.is_right for result in results),
            sum(result.is_verified for result in results),
        )


def note(text: object) -> None:
    if os.isatty(2) or "FIRSTBAD_BENCH_VERBOSE" in os.environ:
        print(text, file=sys.stderr, flush=True)
