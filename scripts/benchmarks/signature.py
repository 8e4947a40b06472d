"""`firstbad signature` on small and large logs, beside `grep` for the usual words of a failure."""

import argparse
from functools import partial
from pathlib import Path

from . import TOP, alternate, heading, megabytes, row, times, weigh

LARGE = 50_000_000
NOISE = (
    "2026-01-05T10:{minute:02}:07.1234567Z \x1b[32m[{step}/999999]\x1b[0m Building CXX object "
    "lib/Part{part}/CMakeFiles/Part{part}.dir/Unit{step}.cpp.o\n"
)
GREP = ["grep", "-icE", "error|assertion|stack dump|segmentation fault|panicked|sanitizer"]


def add_arguments(group: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    crash = (TOP / "tests/logs/clang-parser-crash.log").read_text().split("\n\n", 1)[1]
    heading("Log", "Size", "Wall (CPU)", "Memory", "`grep`")
    for name, size, ending in [
        ("A clang crash", 0, crash),
        ("The same after a coloured, timestamped build", LARGE // 10, crash),
        ("The same after a longer one", LARGE, crash),
        ("That build with no failure", LARGE, ""),
    ]:
        log = scratch / "build.log"
        with log.open("w") as file:
            step = 0
            while file.tell() < size:
                steps = range(step, step := step + 1000)
                file.writelines(NOISE.format(minute=n % 60, step=n, part=n % 97) for n in steps)
            file.write(ending)
        status = [0 if ending else 1]
        ours, grep = alternate(
            3,
            partial(weigh, [arguments.firstbad, "signature", log], statuses=status),
            partial(weigh, [*GREP, log], statuses=status),
        )
        row(
            name,
            megabytes(log.stat().st_size),
            times(ours),
            megabytes(ours.peak_bytes),
            times(grep),
        )
