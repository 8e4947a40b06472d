"""Compile work to a verified revert, on generated C projects whose history is shaped like LLVM's."""

import argparse
import shutil
import statistics
from collections.abc import Iterable
from pathlib import Path

from . import require
from ._project import Project
from ._race import Case, Result, git, note, race, report


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument("--cases", type=int, default=32, help="how many histories [32]")
    group.add_argument("--seed", type=int, default=0, help="that of the first history")
    group.add_argument(
        "--share-run",
        type=float,
        default=1.0,
        metavar="P",
        help="the share of the functions that the reproducer runs [1: tracing tells nothing]",
    )


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    require("make", "cc", "bash")
    logged: list[Result] = []
    silent: list[Result] = []
    shapes = []
    for seed in range(arguments.seed, arguments.seed + arguments.cases):
        project, has_log, folder = Project(seed, arguments.share_run), seed % 2, scratch / str(seed)
        history = list(project.history(bool(has_log)))
        shapes.append(project.shares_rebuilt([list(files) for _, files, _ in history[1:]]))
        commits = write(folder / "repo", history)
        culprit = commits[[is_culprit for _, _, is_culprit in history].index(True)]
        case = Case(folder / "repo", commits[0], commits[-1], culprit, "make -r", ["./tool"])
        result = race(arguments.firstbad, case, folder)
        note(f"seed {seed}: {result}")
        (logged if has_log else silent).append(result)
        shutil.rmtree(folder)
    report({"with an assertion": logged, "with no log": silent, "in all": logged + silent})
    shape = ", ".join(f"{statistics.mean(shares):.0%}" for shares in zip(*shapes, strict=True))
    print(f"\nJumps of 1, 8, 32 and 128 commits recompile {shape} of the units.")


def write(repo: Path, history: Iterable[tuple[str, dict[str, str], bool]]) -> list[str]:
    def data(text: str) -> str:
        return f"data {len(text)}\n{text}\n"

    stream = []
    for number, (subject, files, _) in enumerate(history):
        when = f"committer bench <bench@localhost> {1_700_000_000 + number * 900} +0000"
        stream.append(f"commit refs/heads/main\n{when}\n{data(subject)}")
        stream += [f"M 644 inline {path}\n{data(text)}" for path, text in files.items()]
    repo.mkdir(parents=True)
    git(repo, "init", "--quiet", "--bare", "--initial-branch=main")
    git(repo, "fast-import", "--quiet", stdin="".join(stream).encode())
    return git(repo, "rev-list", "--reverse", "main").split()
