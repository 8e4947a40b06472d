"""`firstbad replay` of lit-style files beside `lit` and `xargs -P`, with equal workers."""

import argparse
import json
import os
import shlex
import shutil
from functools import partial
from pathlib import Path

from . import Measured, alternate, heading, measure, require, row, times
from ._race import git

TEST = """\
; RUN: {line}

; CHECK-LABEL: @narrow{number}(
; CHECK-NEXT: ret i16 %x
define i16 @narrow{number}(i16 %x) {{
  %wide = zext i16 %x to i{width}
  %narrow = trunc i{width} %wide to i16
  ret i16 %narrow
}}
"""

LIT_SETTINGS = """\
import lit.formats
config.name = "corpus"
config.test_format = lit.formats.ShTest()
config.suffixes = [".ll"]
config.test_exec_root = {output!r}
config.environment["PATH"] = {path!r}
"""

CHECKED = "opt -passes=instcombine -S %s | FileCheck %s"
QUICK = "opt -passes=instcombine -S %s -o /dev/null"


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument("--lit", default="lit", metavar="PROGRAM")
    group.add_argument(
        "--llvm-bin",
        type=Path,
        default=Path("/usr/lib/llvm-22/bin"),
        metavar="DIR",
        help="holds opt and FileCheck [default: %(default)s]",
    )
    group.add_argument("--replay-files", type=int, default=1000, metavar="N")
    group.add_argument("--replay-rounds", type=int, default=3, metavar="N")
    group.add_argument("--replay-workers", type=int, default=os.cpu_count(), metavar="N")


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    ours = arguments.firstbad.with_name("firstbad-opt")
    opt, check = arguments.llvm_bin / "opt", arguments.llvm_bin / "FileCheck"
    require(arguments.lit, "xargs", str(opt), str(check))
    print(f"{arguments.replay_files} files, {arguments.replay_workers} workers; wall (CPU).\n")
    heading("`RUN:` line", "`xargs`", "`lit`", "`replay`", "With `--artifact`", "Unchanged")
    for name, line, tools in [
        ("LLVM's `opt` into `FileCheck`", CHECKED, {"opt": opt, "FileCheck": check}),
        ("`firstbad-opt` alone", QUICK, {"opt": ours}),
    ]:
        suite = Suite(arguments, scratch / str(len(tools)), line, tools)
        xargs, lit, *replays, unchanged = alternate(
            arguments.replay_rounds,
            suite.xargs,
            suite.lit,
            suite.replay_afresh,
            partial(suite.replay_afresh, "--artifact", "bin"),
            partial(suite.replay, "--artifact", "bin"),
        )
        beside = [f"{times(ran)}, {ran.wall / xargs.wall - 1:+.0%}" for ran in [lit, *replays]]
        row(name, times(xargs), *beside, times(unchanged))


class Suite:
    """A corpus, and a repository whose build links the tools into `bin`."""

    def __init__(
        self, arguments: argparse.Namespace, top: Path, line: str, tools: dict[str, Path]
    ) -> None:
        self.arguments, self.top, self.line = arguments, top, line
        self.workers = str(arguments.replay_workers)
        self.corpus, self.repo = top / "corpus", top / "repo"
        self.files = [self.corpus / f"{number}.ll" for number in range(arguments.replay_files)]
        self.corpus.mkdir(parents=True)
        for number, file in enumerate(self.files):
            file.write_text(TEST.format(line=line, number=number, width=17 + number % 48))
        self.repo.mkdir()
        git(self.repo, "init", "--quiet")
        git(self.repo, "commit", "--quiet", "--allow-empty", "--message", "Start")
        links = [
            f"ln -sf {shlex.quote(str(to.absolute()))} bin/{name}" for name, to in tools.items()
        ]
        self.build = " && ".join(["mkdir -p bin", *links])
        measure(["sh", "-c", self.build], top)
        self.path = f"{top / 'bin'}:{os.environ['PATH']}"
        settings = LIT_SETTINGS.format(output=str(top / "lit-output"), path=self.path)
        (self.corpus / "lit.cfg").write_text(settings)
        (top / "list").write_text("".join(f"{file}\n" for file in self.files))

    def xargs(self) -> Measured:
        """With a shell only where there is a pipe."""
        is_piped = "|" in self.line
        command = ["sh", "-c", self.line] if is_piped else self.line.split()
        xargs = ["xargs", "-P", self.workers, "-a", "list", "-I", "%s", *command]
        return measure(["env", f"PATH={self.path}", *xargs], self.top)

    def lit(self) -> Measured:
        return measure([self.arguments.lit, "--quiet", "-j", self.workers, self.corpus])

    def replay_afresh(self, *flags: str) -> Measured:
        """From an empty state folder, so making the database and the worktree counts too."""
        shutil.rmtree(self.top / "state", ignore_errors=True)
        return self.replay(*flags)

    def replay(self, *flags: str) -> Measured:
        places = ["--repo", "repo", "--state", "state", "--build", self.build]
        replay = ["replay", "--json", "-j", self.workers, *places, *flags, "corpus"]
        ran = measure([self.arguments.firstbad, *replay], self.top)
        verdicts = [result["verdict"] for result in json.loads(ran.stdout)["results"]]
        assert verdicts == ["passes"] * len(self.files), set(verdicts)
        return ran
