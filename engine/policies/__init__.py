"""What a policy does: the one reading of its rules that simulation, formulas, estimates and Python all share."""
