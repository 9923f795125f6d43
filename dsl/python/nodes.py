"""The sympy classes that formulas are made of, for `isinstance`, for building them, and for reading `srepr`."""

from ...engine.identification.formulas.influence import Where
from ...engine.identification.formulas.recursions import Future, Recursion
from ...engine.identification.nodes import (
    AnyReward,
    Expectation,
    If,
    Label,
    Letter,
    Marginal,
    Natural,
    PartialPolicy,
    Policy,
    Primed,
    PrimedRunning,
    Probability,
    Running,
    Setting,
    Steps,
    Variable,
)
from ...engine.identification.treks import Parameter

__all__ = [
    "AnyReward",
    "Expectation",
    "Future",
    "If",
    "Label",
    "Letter",
    "Marginal",
    "Natural",
    "Parameter",
    "PartialPolicy",
    "Policy",
    "Primed",
    "PrimedRunning",
    "Probability",
    "Recursion",
    "Running",
    "Setting",
    "Steps",
    "Variable",
    "Where",
]
