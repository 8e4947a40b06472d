"""What the benchmarks share.

Each module here is one benchmark, with `add_arguments(group)` and `run(arguments, scratch)`.
A module whose name starts with an underscore only helps others.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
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


def require(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            raise Missing(f"the program {program}")


def heading(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
