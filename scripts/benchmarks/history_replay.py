"""Compile work on real histories, by replay: real diffs and logs, with modelled builds.

Each case becomes a repository with only the files that its window changes. Its build compiles
nothing. It charges the share of the real project's sources that include a changed file, and
sleeps for that long. Each commit adds a marker, by which the build knows whether the culprit is in.
"""

import argparse
import json
import random
import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from . import Missing, require
from ._race import Case, Result, git, note, race, report

SECONDS_OF_A_FULL_BUILD = 12
NOT_CODE = ("test/", "unittests/", "docs/", "www/")
INCLUDE = re.compile(r'^[0-9a-f]+:([^:]+):\s*(?:#\s*)?include\s*["<]([^">]+)', re.MULTILINE)

# `model` lists each changed file with the sources that it reaches. Linking and testing cost 2%.
BUILD = r"""
if [ -f out/built ]; then git diff --name-only --no-renames "$(cat out/built)" HEAD >out/changed
else cp -r "$CASE/out" out; echo all >out/changed; fi
git rev-parse HEAD >out/built
work=$(awk -v all=$UNITS 'NR == FNR { changed[$0]; next }
  $1 in changed { for (i = 2; i <= NF; i++) if (!seen[$i]++) n++ }
  END { print 0.02 + ("all" in changed ? 1 : n / all) }' out/changed "$CASE/model")
[ -e out/failed ] && [ ! -s out/changed ] && work=0
echo $work >>"$WORK"
[ -n "$PACE" ] && sleep $(awk "BEGIN { print $work * $PACE }")
touch out/failed
while read -r undone later; do
  [ ! -e $undone ] && [ -e $later ] && exit 1
done <"$CASE/fragile"
rm out/failed
"""


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument("--replay-cases", type=Path, metavar="FILE", help="as for `suspects`")
    group.add_argument(
        "--replay-repo", nargs=2, action="append", metavar=("NAME", "DIR"), default=[]
    )
    group.add_argument(
        "--share-fragile",
        type=float,
        default=0.05,
        metavar="P",
        help="the share of commits without which a later one does not build [0.05]",
    )


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    if not arguments.replay_cases or not arguments.replay_repo:
        raise Missing("--replay-cases and --replay-repo")
    require("awk", "bash")
    repos = {name: Path(folder) for name, folder in arguments.replay_repo}
    lines = arguments.replay_cases.read_text().splitlines()
    records = [record for record in map(json.loads, lines) if record["repo"] in repos]

    def replay(record: dict[str, str]) -> Result:
        folder = scratch / f"{record['culprit']}-{record['revert']}"
        case = shrink(repos[record["repo"]], record, folder, arguments.share_fragile)
        result = race(arguments.firstbad, case, folder, f"export PACE={SECONDS_OF_A_FULL_BUILD}; ")
        note(f"{record['culprit']}: {result}")
        shutil.rmtree(folder)
        return result

    # The builds only sleep.
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(replay, records))
    groups: dict[str, list[Result]] = defaultdict(list)
    for record, result in zip(records, results, strict=True):
        groups[record["kind"]].append(result)
    report({**groups, "in all": results})


def shrink(source: Path, record: dict[str, str], folder: Path, share_fragile: float) -> Case:
    repo = folder / "repo"
    repo.mkdir(parents=True)
    git(repo, "init", "--quiet", "--bare", "--initial-branch=main")
    objects = git(source, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (repo / "objects/info/alternates").write_text(objects + "\n")
    window = read_window(repo, record)
    first = {path: old for _, _, edits in reversed(window) for path, old, _ in edits}
    stream = [commit("The files that change", list(first.items()))]
    markers = [marker(number, edits) for number, (_, _, edits) in enumerate(window)]
    for mark, (_, message, edits) in zip(markers, window, strict=True):
        files = [(path, new) for path, _, new in edits]
        stream.append(commit(message, files) + f"M 644 inline {mark}\ndata 0\n")
    git(repo, "fast-import", "--quiet", stdin="".join(stream).encode())
    commits = git(repo, "rev-list", "--reverse", "main").split()
    culprit = [id for id, _, _ in window].index(record["culprit"])

    units, users = model(repo, record["bad"], set(first))
    write_depfiles(folder / "out", units, users)
    rows = (f"{path} {' '.join(map(str, numbers))}\n" for path, numbers in users.items())
    (folder / "model").write_text("".join(rows))
    rng = random.Random(record["culprit"])
    inputs = [n for n, (_, _, edits) in enumerate(window) if any(e[0] in users for e in edits)]
    fragile = [n for n in inputs[:-1] if rng.random() < share_fragile and n != culprit]
    pairs = ((n, rng.choice([later for later in inputs if later > n])) for n in fragile)
    (folder / "fragile").write_text(
        "".join(f"{markers[n]} {markers[later]}\n" for n, later in pairs)
    )
    (folder / "log").write_text(record["evidence"])
    (folder / "build").write_text(f"CASE={shlex.quote(str(folder))} UNITS={units}{BUILD}")
    # Spelt so that the command does not name the culprit's file, which would be a clue.
    hidden = f"{PurePosixPath(markers[culprit]).parent}/$(({culprit}))"
    test = f"[ ! -e {hidden} ] || {{ cat {folder}/log >&2; exit 1; }}"
    build = f"sh {folder}/build"
    return Case(repo, commits[0], commits[-1], commits[culprit + 1], build, ["sh", "-c", test])


Edit = tuple[str, str | None, str | None]


def marker(number: int, edits: list[Edit]) -> str:
    """It lies among the docs only if the commit's other files do, and so is undone with them."""
    is_code = any(not path.startswith(NOT_CODE) for path, _, _ in edits)
    return f"{'' if is_code else 'docs/'}markers/{number}"


def read_window(repo: Path, record: dict[str, str]) -> list[tuple[str, str, list[Edit]]]:
    """Each commit's id, message and edits, less the commits that give the answer away."""
    options = ["--first-parent", "--reverse", "--raw", "--no-abbrev", "--no-renames"]
    log = git(
        repo, "log", *options, "--format=%x01%H%n%B%x02", f"{record['good']}..{record['bad']}"
    )
    blobs = "\n".join(set(re.findall(r"\b[0-9a-f]{40}\b", log)))
    listed = git(repo, "cat-file", "--batch-check", stdin=blobs.encode()).splitlines()
    present = {line.split()[0] for line in listed if " blob " in line}
    window, latest = [], dict[str, str | None]()
    for entry in log.split("\x01")[1:]:
        head, raw = entry.split("\x02")
        id, message = head.split("\n", 1)
        edits: list[Edit] = []
        for old, new, path in re.findall(
            r"^:\d+ \d+ (\w+) (\w+) \w\t([\w./+-]+)$", raw, re.MULTILINE
        ):
            before = latest.get(path, old if old in present else None)
            latest[path] = new if new in present else None
            edits.append((path, before, latest[path]))
        window.append((id, message, edits))
    return without_hidden(window, set(record["hide"]))


def without_hidden(
    window: list[tuple[str, str, list[Edit]]], hidden: set[str]
) -> list[tuple[str, str, list[Edit]]]:
    """A file that a hidden commit changes stays as it was, lest a later commit carry the revert."""
    frozen: set[str] = set()
    shown = []
    for id, message, edits in window:
        if id in hidden:
            frozen |= {path for path, _, _ in edits}
        else:
            shown.append((id, message, [edit for edit in edits if edit[0] not in frozen]))
    return shown


def commit(message: str, files: list[tuple[str, str | None]]) -> str:
    head = "commit refs/heads/main\ncommitter bench <bench@localhost> 1700000000 +0000\n"
    edits = (f"M 644 {blob} {path}\n" if blob else f"D {path}\n" for path, blob in files)
    return f"{head}data {len(message.encode())}\n{message}\n{''.join(edits)}"


def model(repo: Path, bad: str, changed: set[str]) -> tuple[int, dict[str, list[int]]]:
    """How many sources there are, and for each changed file those that come to include it."""
    folders = ["lib", "include", "tools", "utils/TableGen"]
    paths = git(repo, "ls-tree", "-r", "--name-only", bad, *folders).splitlines()
    kinds = [f":(glob){top}/**/*.{kind}" for top in folders for kind in ("cpp", "h", "td", "def")]
    grep = ["git", "-C", str(repo), "grep", "-E", r"^ *#? *include", bad, "--", *kinds]
    found = subprocess.run(grep, capture_output=True, check=False).stdout.decode(errors="replace")
    by_name = defaultdict(list)
    for path in paths:
        by_name[PurePosixPath(path).name].append(path)
    tables = [path for path in paths if path.endswith(".td")]
    included_by = defaultdict(set)
    for path, name in INCLUDE.findall(found):
        targets = [other for other in by_name[name.rsplit("/")[-1]] if other.endswith(name)]
        if not targets and name.endswith((".inc", ".gen")):
            # A generated header comes of the tables of its target, or of those in its folder.
            near = name.rpartition("/")[0] or f"/{name.partition('Gen')[0]}"
            targets = [table for table in tables if table.rpartition("/")[0].endswith(near)]
        for target in targets:
            included_by[target].add(path)
    units = {path: number for number, path in enumerate(p for p in paths if p.endswith(".cpp"))}
    users = {}
    for path in changed:
        reached, pending = {path}, [path]
        while pending:
            fresh = included_by[pending.pop()] - reached
            reached |= fresh
            pending += fresh
        if numbers := [units[user] for user in reached if user in units]:
            users[path] = numbers
    return len(units), users


def write_depfiles(folder: Path, units: int, users: dict[str, list[int]]) -> None:
    """They name the changed files alone, which is all that a search can ask about."""
    folder.mkdir()
    inputs: list[list[str]] = [[] for _ in range(units)]
    for path, numbers in users.items():
        for number in numbers:
            inputs[number].append(path)
    for number, paths in enumerate(inputs):
        rule = f"out/{number}.o: out/built {' '.join(paths)}\n"
        (folder / f"{number}.d").write_text(rule)
