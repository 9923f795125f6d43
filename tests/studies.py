"""Models whose logs are hard in different ways. Each has a policy `g`."""

DISCRETE = """
    L[t] ~ binomial(2, logistic(-0.5 + 0.6 * L[t-1] - 0.8 * A[t-1]))
    A[t] ~ bernoulli(0.25 + 0.25 * L[t])
    Y[t] ~ 2 - L[t] + A[t] * (L[t] - 0.5) + choice(-1.5, 0, 0.25, 1.25)
    action A; reward Y[t]; horizon 4; discount 0.9
    state S[t] = <L[t]>
    policy g: A[t] ~ L[t] > 0
"""
CONTINUOUS = """
    Age ~ normal(0, 1)
    L[t] ~ normal(0.6 * L[t-1] - 0.5 * A[t-1] + 0.3 * Age, 1)
    A[t] ~ bernoulli(logistic(0.8 * L[t] - 0.3 * Age))
    Y[t] ~ normal(A[t] * (L[t] + 0.2) - 0.4 * abs(L[t]) + logistic(2 * Age), 1)
    action A; reward Y[t]; horizon 3
    state S[t] = <Age, L[t]>
    policy g: A[t] ~ L[t] > -0.3
"""
# The sick are lost most often, and so are those not treated.
CENSORED = """
    L[t] ~ binomial(2, logistic(-0.5 + 0.8 * L[t-1] - 0.8 * A[t-1]))
    A[t] ~ bernoulli(0.3 + 0.2 * L[t])
    C[t] ~ bernoulli(0.08 + 0.15 * L[t] - 0.06 * A[t])
    Y[t] ~ bernoulli(0.05 + 0.12 * L[t] - 0.04 * A[t])
    action A; reward Y[t]; horizon 4; terminal Y[t] == 1; censored C[t] == 1
    state S[t] = <L[t]>
    policy g: A[t] ~ 1
"""
CONTINUOUS_CENSORED = CONTINUOUS + "C[t] ~ bernoulli(logistic(-2 + 0.7 * L[t] - 0.5 * A[t])); censored C[t] == 1"
# The logged action follows the last one, which the state need not hold.
STICKY = CONTINUOUS + "A[t] ~ bernoulli(logistic(0.6 * L[t] + 2 * A[t-1] - 1))"
POOLED = DISCRETE + "stationary; horizon 40; discount 1"
