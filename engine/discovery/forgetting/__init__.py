"""What forgetting costs: the held-out value of the best policy that reads each of some states."""
