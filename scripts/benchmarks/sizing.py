"""Simulates the service on a branch as busy as LLVM's, to size a cluster. It builds nothing."""

import argparse
import itertools
import math
import random
import statistics
from pathlib import Path

from . import heading, row

DAYS = 200

# The share of LLVM that a jump of so many commits recompiles; linking takes 2% more.
JUMPS = [(0, 0.0), (1, 0.05), (8, 0.27), (32, 0.61), (128, 0.87), (1024, 1.0)]
LINKING = 0.02


def add_arguments(group: argparse.ArgumentParser) -> None:
    group.add_argument("--commits-a-day", type=float, default=100)
    group.add_argument("--regressions-a-day", type=float, default=3)
    group.add_argument(
        "--replay-minutes", type=float, default=4, help="for the corpus, on one slot [4]"
    )


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    slots = (1, 3, 7)
    heading("A full build takes", *(f"{count} slot{'s' * (count > 1)}" for count in slots))
    for minutes in (10, 30, 90):
        cells = []
        for count in slots:
            waits = simulate(arguments, minutes, count)
            cells.append(
                f"{statistics.median(waits):.0f} ({statistics.quantiles(waits, n=10)[8]:.0f})"
            )
        row(f"{minutes} min", *cells)
    print("\nMinutes from a bad push to its proven report: median (90th percentile).")


def share(jump: float) -> float:
    for (near, less), (far, more) in itertools.pairwise(JUMPS):
        if jump <= far:
            return less + (more - less) * (jump - near) / (far - near)
    return 1.0


def simulate(arguments: argparse.Namespace, full: float, slots: int) -> list[float]:
    """The service tests the newest commit, then searches for each new failure in turn."""
    rng, pushes, time = random.Random(0), [], 0.0
    while time < DAYS * 1440:
        # Twice the mean rate at the day's peak, and none in its trough.
        time += rng.expovariate(2 * arguments.commits_a_day / 1440)
        if 2 * rng.random() < 1 + math.sin(time / 1440 * math.tau):
            pushes.append(time)
    chance = arguments.regressions_a_day / arguments.commits_a_day
    replay = arguments.replay_minutes / slots

    def build(jump: float) -> float:
        # One commit mostly rebuilds next to nothing, and now and then most of the project.
        skew = rng.choices([0.2, 13.5], [94, 6])[0] if jump <= 1 else 1
        return full * (LINKING + skew * share(jump))

    def narrow(left: float, width: int, jump: float) -> float:
        rest = left / (width + 1)
        return full * (LINKING + share(jump)) + narrow(rest, width, rest) if left > 1 else 0

    now, tested, waits = 0.0, 0, []
    while tested < len(pushes):
        now, newest = max(now, pushes[tested]), tested
        while newest < len(pushes) and pushes[newest] <= now:
            newest += 1
        now += build(newest - tested) + replay
        for pushed in (time for time in pushes[tested:newest] if rng.random() < chance):
            # Spare slots were last used by the search before, about 1 / chance commits ago.
            suspects = newest - tested
            now += min(narrow(suspects, 1, suspects / 2), narrow(suspects, slots, 1 / chance))
            # The revert with its replay, and the proof's way there and back.
            now += build(1) * 3 + replay
            waits.append(now - pushed)
        tested = newest
    return waits
