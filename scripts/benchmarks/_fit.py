"""Fits the conditional logit of `bot/rank/model.rs`."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from . import Missing

FLOOR = 0.05
# A ridge pulls the weights of shared terms towards one modest value, and the others towards zero.
LINK_WEIGHT, LINK_PULL, TRAIT_PULL = 0.25, 20.0, 4.0
LONGEST_STEP = 0.3


@dataclass
class Choice:
    commits: list[dict[str, float]]
    """The features of each."""
    culprit: int


def probabilities(choice: Choice, weights: dict[str, float]) -> list[float]:
    odds = [
        math.exp(sum(weights.get(name, 0) * value for name, value in commit.items()))
        for commit in choice.commits
    ]
    total = sum(odds)
    return [(1 - FLOOR) * share / total + FLOOR / len(odds) for share in odds]


def fit(choices: list[Choice], traits: Collection[str]) -> dict[str, float]:
    """The likeliest weights, by Newton's method."""
    try:
        import numpy
    except ImportError:
        raise Missing("the Python package numpy") from None
    names = sorted({name for choice in choices for commit in choice.commits for name in commit})
    tables = [
        numpy.array([[commit.get(name, 0) for name in names] for commit in choice.commits])
        for choice in choices
    ]
    centre = numpy.array([0 if name in traits else LINK_WEIGHT for name in names])
    pull = numpy.array([TRAIT_PULL if name in traits else LINK_PULL for name in names])
    weights = centre.astype(float)
    for _ in range(20):
        slope, curve = pull * (centre - weights), numpy.diag(pull)
        for table, choice in zip(tables, choices, strict=True):
            odds = numpy.exp(table @ weights)
            shares = odds / odds.sum()
            mean = shares @ table
            slope += table[choice.culprit] - mean
            curve += (table.T * shares) @ table - numpy.outer(mean, mean)
        step = numpy.linalg.solve(curve, slope)
        weights += step * LONGEST_STEP / max(LONGEST_STEP, abs(step).max())
    return dict(zip(names, weights.tolist(), strict=True))
