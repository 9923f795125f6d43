"""Learning a policy from logs. `learning` is the way in."""
