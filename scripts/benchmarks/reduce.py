"""`firstbad reduce` beside `llvm-reduce`, with the same script and one job."""

import argparse
import re
import statistics
from pathlib import Path

from . import Missing, heading, measure, require, row

# Debug records and the further lines of an instruction are indented more deeply.
INSTRUCTION = re.compile(rb"^  (?!uselistorder)[%a-z]", re.MULTILINE)


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument(
        "--reduce-case",
        nargs=3,
        action="append",
        metavar=("INPUT", "SCRIPT", "LLVM_REDUCE"),
        help="such as: crash.ll ./crash.sh llvm-reduce-19",
    )


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    if not arguments.reduce_case:
        raise Missing("--reduce-case")
    require(*(word for case in arguments.reduce_case for word in case[1:]))
    heading("Case", "Instructions", "Our CPU (wall)", "Left", "llvm-reduce", "Left", "Less CPU")
    ratios = []
    for name, script, peer in arguments.reduce_case:
        source, test, output = Path(name), Path(script).absolute(), scratch / "reduced.ll"
        cells, times = [], []
        for reducer in [arguments.firstbad, "reduce"], [peer]:
            ran = measure([*reducer, "-j", "1", "--test", test, "-o", output, source])
            measure([test, output])
            times.append(ran.cpu)
            cells += [f"{ran.cpu:.2f} s ({ran.wall:.0f} s)", str(count_instructions(output))]
        ratios.append(times[1] / times[0])
        row(source.stem, f"{count_instructions(source):,}", *cells, f"{ratios[-1]:.1f}x")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x less CPU")


def count_instructions(path: Path) -> int:
    return len(INSTRUCTION.findall(path.read_bytes()))
