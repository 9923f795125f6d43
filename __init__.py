"""Statewise checks, on a causal graph, that a state is fit for learning a policy from logs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .dsl import results as results
    from .dsl import syntax as syntax
    from .dsl.python import nodes as nodes
    from .dsl.python.building import Model as Model
    from .dsl.python.evaluating import evaluate as evaluate
    from .dsl.python.evaluating import expand as expand
    from .dsl.python.quantities import P as P
    from .dsl.python.quantities import Quantity as Quantity
    from .dsl.python.quantities import T as T
    from .dsl.python.quantities import Variable as Variable
    from .dsl.python.quantities import func as func
    from .dsl.python.quantities import t as t
    from .dsl.results import Result as Result
    from .dsl.session import Session as Session
    from .dsl.session import run as run
    from .dsl.text.parser import parse as parse
    from .engine.errors import Error as Error
    from .engine.errors import ParseError as ParseError
    from .engine.identification.computing.distributions import Table as Table
    from .engine.model.model import State as State
    from .engine.walks.semirings import Semiring as Semiring
    from .repl.notebook import load_ipython_extension as load_ipython_extension
    from .repl.text import render as render
else:
    # `cg` must import this file, and its prompt should not wait for the engine. So each name loads on first use.
    _HOMES = {
        "Error": ".engine.errors",
        "Model": ".dsl.python.building",
        "P": ".dsl.python.quantities",
        "ParseError": ".engine.errors",
        "Quantity": ".dsl.python.quantities",
        "Result": ".dsl.results",
        "Semiring": ".engine.walks.semirings",
        "Session": ".dsl.session",
        "State": ".engine.model.model",
        "T": ".dsl.python.quantities",
        "Table": ".engine.identification.computing.distributions",
        "Variable": ".dsl.python.quantities",
        "evaluate": ".dsl.python.evaluating",
        "expand": ".dsl.python.evaluating",
        "func": ".dsl.python.quantities",
        "load_ipython_extension": ".repl.notebook",
        "nodes": ".dsl.python.nodes",
        "parse": ".dsl.text.parser",
        "render": ".repl.text",
        "results": ".dsl.results",
        "run": ".dsl.session",
        "syntax": ".dsl.syntax",
        "t": ".dsl.python.quantities",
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
