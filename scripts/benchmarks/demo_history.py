"""Compile work on the demo's history, with one search for each planted fault."""

import argparse
import json
import re
import shlex
import shutil
from pathlib import Path

from . import measure, require
from ._race import Case, git, note, race, report

BIN = "target/debug/examples"


def add_arguments(group: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    require("cargo", "bash", "timeout")
    demo = measure([arguments.firstbad, "demo", "--json", "--dir", scratch / "demo"])
    repo, results = scratch / "demo/optimizer", []
    commits = git(repo, "rev-list", "main").split()
    for regression in json.loads(demo.stdout)["regressions"]:
        reproducer = scratch / "demo/corpus" / Path(regression["reproducers"][0]).name
        lines = re.findall(r"RUN: (.*)", reproducer.read_text())
        script = " && ".join(lines).replace("%s", shlex.quote(str(reproducer))).replace("%t", "t")
        path = f'PATH={BIN}:{shlex.quote(str(arguments.firstbad.parent))}:"$PATH"'
        case = Case(
            repo,
            commits[-1],
            commits[0],
            regression["planted"],
            "cargo build --quiet --example opt",
            ["timeout", "2", "sh", "-c", f"{path}; {script}"],
            ["--bin", BIN, "--timeout", "2s", reproducer],
        )
        (scratch / "race").mkdir()
        results.append(race(arguments.firstbad, case, scratch / "race"))
        note(f"{reproducer.name}: {results[-1]}")
        shutil.rmtree(scratch / "race")
    report({"faults": results})
