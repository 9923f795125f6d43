"""The outcome models and weights of nodes: tables, or regressions."""
