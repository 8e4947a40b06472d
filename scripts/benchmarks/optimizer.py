"""`firstbad-opt -passes=verify -S` beside LLVM's `opt`."""

import argparse
import subprocess
from functools import partial
from pathlib import Path

from . import Missing, alternate, heading, megabytes, require, row, times, weigh

FLAGS = ["-passes=verify", "-S", "-o", "/dev/null"]


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument("--modules", nargs="+", type=Path, metavar="FILE", help="LLVM IR, as text")
    group.add_argument(
        "--opt",
        nargs="+",
        default=["opt-22"],
        metavar="PROGRAM",
        help="the peer is the first that reads the module [default: opt-22]",
    )


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    if not arguments.modules:
        raise Missing("--modules")
    require(*arguments.opt)
    ours, empty = arguments.firstbad.with_name("firstbad-opt"), scratch / "empty.ll"
    empty.touch()
    heading("Module", "Size", "Wall (CPU)", "Peer", "Wall (CPU)", "Faster", "Memory", "The peer's")
    for module in [*arguments.modules, empty]:
        peer = peer_for(module, arguments.opt)
        contenders = [partial(weigh, [program, *FLAGS, module]) for program in (ours, peer)]
        us, them = alternate(7, *contenders)
        row(
            module.stem,
            megabytes(module.stat().st_size),
            times(us),
            f"`{peer}`",
            times(them),
            f"{them.wall / us.wall:.1f}x ({them.cpu / us.cpu:.1f}x)",
            megabytes(us.peak_bytes),
            megabytes(them.peak_bytes),
        )


def peer_for(module: Path, peers: list[str]) -> str:
    for peer in peers:
        if subprocess.run([peer, *FLAGS, module], capture_output=True, check=False).returncode == 0:
            return peer
    raise Missing(f"an --opt that reads {module}")
