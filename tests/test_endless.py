"""From endless logs, every estimate is the truth, and every bound holds it."""

import os

import pytest
import statewise
from endless import Process

SEEDS = range(int(os.environ.get("ENDLESS_SEEDS", 120)))


def answer(process, options):
    """None for a refusal, which only a hidden cause can excuse."""
    session = statewise.Session()
    session.run(process.script)
    if "exactly" in options:
        session.run(process.mechanisms)
    else:
        session.load(process.logs(), weight="n")
    try:
        return session.run(f"{process.query} {options}")[-1]
    except statewise.Error as error:
        is_refusal = any(
            words in str(error)
            for words in ("no state was found", "no transient state", "to `null`", "of history", "front door")
        )
        if process.has_latent and (is_refusal or "the value is identified" in str(error)):
            return None
        raise


@pytest.mark.parametrize("seed", SEEDS)
def test_estimates_are_exact(seed):
    process = Process(seed)
    if result := answer(process, "over time" + " propensity P[t]" * process.has_propensities):
        values = [point.value for point in result.curve]
        assert values == pytest.approx(process.truth(), abs=1e-7), process.script
        if (weighted := result.estimators.get("importance sampling")) and weighted.value is not None:
            assert weighted.value == pytest.approx(values[-1], abs=1e-7), process.script


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if Process(seed).kind in ("full", "numbered", "partial")][::2])
def test_bounds_hold_the_truth(seed):
    process = Process(seed)
    truth = process.truth()[-1]
    if result := answer(process, "confounding any" if process.has_latent else "confounding 1"):
        low, high = result.bounds
        assert low - 1e-7 <= truth <= high + 1e-7, process.script
        assert process.has_latent or high - low < 1e-7, process.script


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_the_mechanisms_give_the_same(seed):
    process = Process(seed)
    if result := answer(process, "over time exactly"):
        assert [point.value for point in result.curve] == pytest.approx(process.truth(), abs=1e-7), process.script
