"""Drawing a whole step at once, against exact laws."""

import numpy as np
import pytest
import statewise
from statewise.engine.simulation import whole_steps
from statewise.engine.simulation.alias import AliasTable

MODELS = {
    "lags with a gap": """U[t] ~ bernoulli(0.2 + 0.6 * U[t-3]); latent U; A[t] ~ bernoulli(0.3 + 0.4 * U[t])
        Y[t] ~ binomial(2, 0.1 + 0.5 * A[t] * U[t-2] + 0.3 * A[t-1]); reward Y[t] - 0.3 * A[t]; discount 0.9""",
    "a baseline and words": """K ~ choice('a', 'b'); A[t] ~ mix(1 + (K == 'a'): 'go', 1 + Y[t-1]: 'stop')
        Y[t] ~ bernoulli(0.2 + 0.5 * (A[t] == 'go') + 0.2 * (K == 'b')); reward Y[t]""",
    "a late reader of the latent": """U[t] ~ bernoulli(0.1 + 0.8 * U[t-1]); latent U; A[t] ~ U[t]
        Y[t] ~ A[t] * U[t-1]; Y[T] ~ 9 * A[T] * U[T-4]; reward Y[t]""",
    "running": "A[t] ~ bernoulli(0.1 + 0.7 * A[t-2]); Y[t] ~ A[t] * A[t-1]; reward Y[t]; start running",
    "no memory": "A[t] ~ choice(1..3); Y[t] ~ binomial(A[t], 0.5); reward Y[t]",
}


@pytest.mark.parametrize("seed", range(10))
def test_an_alias_table_gives_each_outcome_its_chance(seed):
    rng = np.random.default_rng(seed)
    chances = [rng.dirichlet(np.full(size, 0.3)) for size in rng.integers(1, 12, 6)]
    laws = np.repeat(np.arange(6), list(map(len, chances)))
    table = AliasTable(laws, np.concatenate(chances), np.arange(len(laws)))
    drawn = table.draw(np.repeat(np.arange(6, dtype=np.uint16), 100_000), rng)
    assert (laws[drawn] == np.repeat(np.arange(6), 100_000)).all()
    assert np.bincount(drawn, minlength=len(laws)) / 100_000 == pytest.approx(np.concatenate(chances), abs=0.007)


@pytest.mark.parametrize("policy", ["null", "g"])
@pytest.mark.parametrize("name", MODELS)
def test_totals_have_their_exact_mean_and_spread_and_the_logs_agree(name, policy, monkeypatch):
    made, fill = [], whole_steps.WholeStep.fill
    monkeypatch.setattr(whole_steps, "_FEWEST_DRAWS", 100_000)
    monkeypatch.setattr(whole_steps.WholeStep, "fill", lambda *args: made.append(1) or fill(*args))
    exact, simulated = statewise.run(f"""{MODELS[name]}; horizon 25
        policy g: A[t] ~ if(Y[t-1] > 0, A[t-1], natural(A[t])), A[1] ~ natural(A[1])
        value {policy}; simulate 20000 episodes under {policy} seed 1""")
    assert made
    assert simulated.value == pytest.approx(exact.value, abs=4 * exact.sd / 20_000**0.5)
    assert simulated.sd == pytest.approx(exact.sd, rel=0.04)
    if name != "lags with a gap":
        history = 2 if name == "running" else 0
        rows = simulated.to_frame().query(f"time > {history}")
        assert rows.Y.sum() / 20_000 == pytest.approx(simulated.value)
