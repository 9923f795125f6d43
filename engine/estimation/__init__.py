"""The value of a policy, from logs. `analysis.estimate` is the way in, and `sequential` the estimators' one loop."""
