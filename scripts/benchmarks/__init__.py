"""What the benchmarks share.

Each module here is one benchmark, with `add_arguments(group)` and `run(arguments, scratch)`.
A module whose name starts with an underscore only helps others.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).parents[2]


class Missing(Exception):
    """Names the argument or program that a benchmark cannot run without."""


@dataclass
class Measured:
    wall: float
    cpu: float
    """User and system time, children included."""
    peak_bytes: int
    stdout: bytes


def measure(
    command: Sequence[str | Path], cwd: Path | None = None, statuses: Collection[int] = (0,)
) -> Measured:
    """Runs a command, and ends the benchmark unless it exits with one of `statuses`."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        started = time.monotonic()
        child = subprocess.Popen(command, cwd=cwd, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in statuses:
            stderr.seek(0)
            complaint = stderr.read()[-2000:].decode(errors="replace")
            sys.exit(f"{command[0]} exited with {child.returncode}:\n{complaint}")
        stdout.seek(0)
        cpu = usage.ru_utime + usage.ru_stime
        return Measured(wall, cpu, usage.ru_maxrss * 1024, stdout.read())


def weigh(
    command: Sequence[str | Path], cwd: Path | None = None, statuses: Collection[int] = (0,)
) -> Measured:
    """The same through GNU time, for a true peak: that of a child of ours starts at our own."""
    require("time")
    with tempfile.NamedTemporaryFile("r") as peak:
        ran = measure(["time", "-qf", "%M", "-o", peak.name, *command], cwd, statuses)
        ran.peak_bytes = int(peak.read()) * 1024
        return ran


def alternate(rounds: int, *contenders: Callable[[], Measured]) -> list[Measured]:
    """Each one's medians. They take turns, so that a change of load meets them all alike."""
    results = [[contender() for contender in contenders] for _ in range(rounds)]
    return [
        Measured(
            statistics.median(ran.wall for ran in runs),
            statistics.median(ran.cpu for ran in runs),
            statistics.median_low(ran.peak_bytes for ran in runs),
            runs[-1].stdout,
        )
        for runs in zip(*results, strict=True)
    ]


def times(ran: Measured) -> str:
    """Such as `1.25 s (2.10 s)`: wall time, then CPU time."""
    wall, cpu = (f"{t:.2f} s" if t >= 1 else f"{t * 1000:.0f} ms" for t in (ran.wall, ran.cpu))
    return f"{wall} ({cpu})"


def megabytes(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size >= 10e6 else f"{size / 1e6:.2g} MB"


def require(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            raise Missing(f"the program {program}")


def heading(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
