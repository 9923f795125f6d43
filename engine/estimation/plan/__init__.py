"""From the graph and a summary of the logs to a frozen `Plan`, or a `Refusal`."""
