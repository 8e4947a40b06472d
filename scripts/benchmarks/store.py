"""The space that consecutive builds take in the store, and the time to restore one."""

import argparse
import hashlib
import statistics
from pathlib import Path

from . import Measured, Missing, heading, measure, require, row


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument("--store-repo", type=Path, metavar="DIR")
    group.add_argument("--store-range", metavar="A..B", help="its mainline is built, oldest first")
    group.add_argument("--store-build", metavar="CMD")
    group.add_argument("--store-artifact", action="append", metavar="PATH")


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    artifacts: list[str] = arguments.store_artifact
    if not (arguments.store_repo and arguments.store_range and arguments.store_build and artifacts):
        raise Missing("--store-repo, --store-range, --store-build and --store-artifact")
    require("tar", "zstd")
    repo, state = arguments.store_repo.absolute(), scratch / "state"
    log = ["git", "log", "--first-parent", "--reverse", "--format=%T %H", arguments.store_range]
    # Commits with equal trees are one build to firstbad, so they are counted once.
    by_tree = dict(line.split() for line in measure(log, repo).stdout.decode().splitlines())
    commits = list(by_tree.values())

    def replay(commit: str, word: str) -> Measured:
        """A new word makes a new reproducer, which has to be run."""
        (scratch / "nothing.test").write_text(f"RUN: sh -c ': {word}'\n")
        command = [arguments.firstbad, "replay", "--rev", commit, "nothing.test", "--repo", repo]
        command += ["--state", state, "--build", arguments.store_build]
        return measure(command + [f"--artifact={path}" for path in artifacts], scratch)

    # After a replay, the stored build stands at `tree`, and the worktree itself is `aside`.
    restored, worktree = state / "work/tree", state / "work/aside"
    built, builds, raw, packed = {}, [], 0, 0
    for commit in commits:
        builds.append(replay(commit, "build"))
        built[commit] = contents(worktree, artifacts)
        raw += sum((worktree / name).stat().st_size for name in built[commit])
        # Not into our own memory, which would count towards that of every later child.
        measure(["tar", "--zstd", "-cf", scratch / "packed", *artifacts], worktree)
        packed += (scratch / "packed").stat().st_size

    restores = []
    for commit in commits:
        restores.append(replay(commit, "restore"))
        if contents(restored, artifacts) != built[commit]:
            raise SystemExit(f"the build of {commit} came back changed")
    idle = [replay(commit, "restore") for commit in commits]

    stored = [path.stat() for path in (state / "builds").rglob("*") if path.is_file()]
    distinct = len({tuple(files.items()) for files in built.values()})
    print(f"{len(commits)} builds, of which {distinct} are distinct.\n")
    heading("Kept as", "Size", "Less")
    for name, size in [
        ("The artifacts", raw),
        ("A `tar --zstd` for each", packed),
        ("firstbad's store", sum(found.st_size for found in stored)),
        ("The same, in disk blocks", sum(found.st_blocks * 512 for found in stored)),
    ]:
        row(name, f"{size / 1e6:.1f} MB", f"{raw / size:.1f}x")
    print()
    heading("A whole `firstbad replay` that", "Median", "Slowest", "Most CPU", "Most memory")
    for name, runs in [("builds", builds), ("restores", restores), ("does neither", idle)]:
        walls = [ran.wall for ran in runs]
        times = statistics.median(walls), max(walls), max(ran.cpu for ran in runs)
        memory = max(ran.peak_bytes for ran in runs)
        row(name, *(f"{time * 1000:.0f} ms" for time in times), f"{memory / 1e6:.0f} MB")


def contents(tree: Path, artifacts: list[str]) -> dict[Path, str]:
    paths = [path for name in artifacts for path in [tree / name, *(tree / name).rglob("*")]]
    digests = {}
    for path in sorted(filter(Path.is_file, paths)):
        with path.open("rb") as file:
            digests[path.relative_to(tree)] = hashlib.file_digest(file, "blake2b").hexdigest()
    return digests
