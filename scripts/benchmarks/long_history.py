"""`replay`, `serve`, `status` and `bisect` on a long history, beside git's own commands."""

import argparse
import json
import shlex
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from . import Measured, heading, measure, megabytes, row, times, weigh
from ._race import git

COMMITS = 180_000
RANGE = 100_000
FLAW = "flaw.c"


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument(
        "--long-history",
        type=Path,
        metavar="REPO",
        help=f"only start up, on this repository [default: generate {COMMITS:,} commits]",
    )


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    origin = arguments.long_history or generate(scratch / "origin")
    repo = scratch / "repo"
    cloned = measure(["git", "clone", "--quiet", "--shared", origin.absolute(), repo])
    (scratch / "passes.sh").write_text("#!/bin/sh\n")
    (scratch / "passes.sh").chmod(0o755)
    firstbad, places = arguments.firstbad, ["--repo", "repo", "--state", "state"]

    def show(name: str, ran: Measured, peer: str, theirs: Measured) -> None:
        row(name, times(ran), megabytes(ran.peak_bytes), f"`{peer}`", times(theirs))

    print(f"{int(git(repo, 'rev-list', '--count', 'HEAD')):,} commits.\n")
    heading("Command", "Wall (CPU)", "Memory", "Peer", "Wall (CPU)")
    replay = [firstbad, "replay", *places, "passes.sh"]
    show("`replay`, with no state yet", weigh(replay, scratch), "git clone --shared", cloned)
    status = measure(["git", "status"], repo)
    show("`replay` again", weigh(replay, scratch), "git status", status)
    serve = [firstbad, "serve", *places, "--corpus", "passes.sh", "--listen", "127.0.0.1:0"]
    row("`serve`, until it listens", f"{time_to_listen(serve, scratch) * 1000:.0f} ms", "", "", "")
    show("`status`", weigh([firstbad, "status", *places], scratch), "git status", status)
    if arguments.long_history:
        return

    fails = ["sh", "-c", f"test ! -e {FLAW}"]
    good = git(repo, "rev-parse", f"HEAD~{RANGE}")
    bisect = [firstbad, "bisect", "--json", *places, "--good", good]
    ran = weigh([*bisect, "--max-probes", "0", "--", *fails], scratch, statuses=[1])
    theirs = measure(["git", "bisect", "start", "HEAD", good], repo)
    show(f"`bisect` of {RANGE:,} commits, until it has its ends", ran, "git bisect start", theirs)
    git(repo, "bisect", "reset")

    ran = weigh([*bisect, "--redo", "all", "--", *fails], scratch)
    script = f"git bisect start HEAD {good} && git bisect run {shlex.join(fails)}"
    theirs = measure(["sh", "-c", script], repo)
    culprit = json.loads(ran.stdout)["culprit"]
    assert f"{culprit} is the first bad commit".encode() in theirs.stdout, culprit
    show("All of it, with the revert and the report", ran, "git bisect run", theirs)


def time_to_listen(serve: list[str | Path], folder: Path) -> float:
    started = time.monotonic()
    with subprocess.Popen(serve, cwd=folder, stderr=subprocess.PIPE, text=True) as service:
        assert service.stderr
        is_up = any("Watching" in line for line in service.stderr)
        seconds = time.monotonic() - started
        service.terminate()
    assert is_up, "the service did not start"
    return seconds


def generate(repo: Path) -> Path:
    repo.mkdir()
    git(repo, "init", "--quiet", "--bare", "--initial-branch=main")
    importing = ["git", "-c", "core.compression=1", "fast-import", "--quiet"]
    with subprocess.Popen(importing, cwd=repo, stdin=subprocess.PIPE, text=True) as importer:
        assert importer.stdin
        importer.stdin.writelines(commits())
    assert importer.returncode == 0
    return repo


def commits() -> Iterator[str]:
    """Each changes one of 256 files, and one in the range also adds the flaw."""
    for number in range(COMMITS):
        paths = [f"part{number % 16}/unit{number // 16 % 16}.c"]
        paths += [FLAW] * (number == COMMITS - RANGE * 3 // 8)
        author = f"bench <bench@localhost> {1_500_000_000 + number * 60} +0000"
        yield f"commit refs/heads/main\ncommitter {author}\ndata <<.\nChange {number}\n.\n"
        for path in paths:
            yield f"M 644 inline {path}\ndata <<.\nint version = {number};\n.\n"
