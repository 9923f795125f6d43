"""The value of a policy, from logs. `study` is the way in, and `sequential` the loop that all estimators share."""
