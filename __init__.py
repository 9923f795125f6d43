"""Statewise checks, on a causal graph, that a state is fit for learning a policy from logs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .dsl import nodes as nodes
    from .dsl import results as results
    from .dsl import syntax as syntax
    from .dsl.building import Model as Model
    from .dsl.evaluating import evaluate as evaluate
    from .dsl.evaluating import expand as expand
    from .dsl.parser import parse as parse
    from .dsl.quantities import P as P
    from .dsl.quantities import Quantity as Quantity
    from .dsl.quantities import T as T
    from .dsl.quantities import Variable as Variable
    from .dsl.quantities import func as func
    from .dsl.quantities import t as t
    from .dsl.results import Result as Result
    from .dsl.session import Session as Session
    from .dsl.session import run as run
    from .engine.errors import Error as Error
    from .engine.errors import ParseError as ParseError
    from .engine.identification.distributions import Table as Table
    from .engine.model.model import State as State
    from .engine.walks.semirings import Semiring as Semiring
    from .repl.notebook import load_ipython_extension as load_ipython_extension
    from .repl.text import render as render
else:
    # `cg` must import this file, and its prompt should not wait for the engine. So each name loads on first use.
    _HOMES = {
        "Error": ".engine.errors",
        "Model": ".dsl.building",
        "P": ".dsl.quantities",
        "ParseError": ".engine.errors",
        "Quantity": ".dsl.quantities",
        "Result": ".dsl.results",
        "Semiring": ".engine.walks.semirings",
        "Session": ".dsl.session",
        "State": ".engine.model.model",
        "T": ".dsl.quantities",
        "Table": ".engine.identification.distributions",
        "Variable": ".dsl.quantities",
        "evaluate": ".dsl.evaluating",
        "expand": ".dsl.evaluating",
        "func": ".dsl.quantities",
        "load_ipython_extension": ".repl.notebook",
        "nodes": ".dsl.nodes",
        "parse": ".dsl.parser",
        "render": ".repl.text",
        "results": ".dsl.results",
        "run": ".dsl.session",
        "syntax": ".dsl.syntax",
        "t": ".dsl.quantities",
    }
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(_HOMES[name], __name__)
        globals()[name] = module if _HOMES[name].endswith(f".{name}") else getattr(module, name)
        return globals()[name]

    def __dir__():
        return [*_HOMES, "__doc__"]
