"""A formula's value on a distribution."""
