"""The one evaluator of what users write: rewards, mechanisms, conditions and the rules of policies."""
