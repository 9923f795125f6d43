"""Several policies on the same episodes' luck, so that their differences are far surer than their values."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..expressions.compiling import finite_totals
from ..progress import Progress
from .sampling import Sampler
from .schedule import Schedule
from .values import Worth, episodes_for, exact_worth

_SEED: Final = 0
_POINTS: Final = 1_000


class Gain(NamedTuple):
    """A policy's worth, and the standard error of its gain over the first."""

    worth: Worth
    error: float


class GainCurve(NamedTuple):
    """After each of these decisions, the mean gain so far over the first policy, and its standard error."""

    steps: Array
    means: Array
    errors: Array


def gains(schedules: Sequence[Schedule], progress: Progress, executor: Executor | None) -> list[Gain]:
    """Exact where the model is finite under a policy. The others are sampled together."""
    found = [exact_worth(schedule, progress) for schedule in schedules]
    obstacles = {number: each for number, each in enumerate(found) if isinstance(each, str)}
    worths = {number: each for number, each in enumerate(found) if isinstance(each, Worth)}
    errors = dict.fromkeys(worths, 0.0)
    if obstacles:
        samplers = [Sampler(schedules[number], is_paired=True) for number in obstacles]
        episodes = min(map(episodes_for, samplers))
        with finite_totals():
            totals = _totals(samplers, episodes, np.array([schedules[0].horizon]), progress, executor)[:, 0]
            for (number, obstacle), own in zip(obstacles.items(), totals, strict=True):
                worths[number] = Worth(float(own.mean()), float(own.std(ddof=1)), episodes, obstacle)
                errors[number] = float(_error(own - totals[0] if 0 in obstacles else own))
    for number in worths.keys() - obstacles.keys():
        errors[number] = worths[0].error
    return [Gain(worths[number], errors[number]) for number in range(len(schedules))]


def courses(
    schedules: Sequence[Schedule], episodes: int, progress: Progress, executor: Executor | None
) -> list[GainCurve]:
    steps = np.unique(np.linspace(0, schedules[0].horizon, _POINTS).round().astype(int))
    with finite_totals():
        totals = _totals([Sampler(each, is_paired=True) for each in schedules], episodes, steps, progress, executor)
        return [GainCurve(steps, gain.mean(axis=-1), _error(gain)) for gain in totals - totals[0]]


def _totals(
    samplers: Sequence[Sampler], episodes: int, steps: Array, progress: Progress, executor: Executor | None
) -> Array:
    """By policy, step and episode, what has been earned so far."""
    size = min(sampler.block_size for sampler in samplers)
    totals = []
    for sampler in samplers:
        sampler.block_size = size
        blocks = sampler.blocks(episodes, _SEED, progress, executor, traced=steps)
        totals.append(np.concatenate([block.course for block in blocks if block.course is not None], axis=1))
    return np.array(totals)


def _error(values: Array) -> Array:
    return np.asarray(values.std(axis=-1, ddof=1) / np.sqrt(values.shape[-1]))
