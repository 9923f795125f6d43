"""Whether something is identified: the ID algorithm, and conditions on states. None of it imports sympy."""
