"""`discover` does not pass off a lasting hidden cause as a summary of its proxy."""

import statewise


def test_memory_does_not_end_where_a_hidden_cause_drifts():
    session = statewise.Session()
    simulated = session.run("""D[t] ~ normal(0.95 * D[t-1], 0.3); X[t] ~ normal(D[t], 1); A[t] ~ bernoulli(0.5)
        Y[t] ~ normal(D[t] + A[t], 4); latent D; action A; reward Y[t]; horizon 80; simulate 500 episodes seed 1""")
    session.run("reset")
    session.load(simulated[-1].to_frame(), all=True)
    found = session.run("action A; reward Y[t]; stationary; start running; discover after Y depth 3")[-1]
    assert not found.memory_ends
    assert not any(line.startswith("define") for line in found.statements)
