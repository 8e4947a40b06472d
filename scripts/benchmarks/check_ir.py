"""`firstbad check-ir` on what `instcombine` makes of modules, beside the time of that pass."""

import argparse
import json
from pathlib import Path

from . import Missing, heading, measure, megabytes, require, row, times, weigh


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument(
        "--check-modules",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="LLVM IR that the first --opt reads",
    )


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    if not arguments.check_modules:
        raise Missing("--check-modules")
    opt, after = arguments.opt[0], scratch / "after.ll"
    require(opt)
    heading("Module", "Size", "Functions run", "Wall (CPU)", "Memory", f"`{opt}`")
    for module in arguments.check_modules:
        made = measure([opt, "-passes=instcombine<no-verify-fixpoint>", "-S", module, "-o", after])
        ran = weigh([arguments.firstbad, "check-ir", "--json", module, after])
        report = json.loads(ran.stdout)
        row(
            module.stem,
            megabytes(module.stat().st_size),
            f"{report['run']:,} of {report['functions']:,}",
            times(ran),
            megabytes(ran.peak_bytes),
            times(made),
        )
