"""The value of a policy, from logs. `analysis.estimate` is the way in, and `sweep` the estimators' one loop."""
