"""The line under the prompt: what the session holds."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Final

from ..dsl.workspace import Workspace
from ..engine.errors import Error
from ..engine.model.terms import quoted

_MAX_EDGES_TO_INDEX: Final = 10_000
"""Defaults are known only once the model is indexed, and no prompt should wait long for that."""


def summary(workspace: Workspace) -> str:
    declared, model = workspace.declared, workspace.model
    actions = [term.name for term in model.actions]
    horizon = model.horizon or "not declared"
    if len(model.edges) <= _MAX_EDGES_TO_INDEX:
        # A model may be incomplete between inputs, as when `action` comes before its edges.
        with suppress(Error):
            template = workspace.template
            actions, horizon = template.action_names, template.horizon or "any"
    parts = [f"action {_listed(actions)}", f"horizon {horizon}", f"states {_listed(declared.states)}"]
    if declared.policies:
        parts.append(f"policies {_listed(declared.policies)}")
    if declared.logs is not None:
        parts.append("logs loaded")
    return " | ".join(parts)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names)) or "none"
