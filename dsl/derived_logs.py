"""The logs as queries read them: with a column for each variable that the model can compute."""

from collections import deque

from ..engine.expressions.derivation import Derivation, draw_free
from ..engine.logs.derived import Derivable
from ..engine.logs.episodes import Logs
from ..engine.logs.followup import logged_decisions
from ..engine.model.definitions import definitions_in
from ..engine.model.template import Template
from ..engine.simulation.logs import SimulatedLogs


def with_computed(logs: Logs, template: Template) -> Logs:
    """A loaded column must agree with its definition. A simulated one gives way to a definition that has changed."""
    assert isinstance(logs, Derivable)
    definitions = definitions_in(template.model)
    given = set(logs.names)
    if isinstance(logs, SimulatedLogs):
        then, now = draw_free(logs.schedule.template), draw_free(template)
        given -= {name for name in definitions if then.get(name) != now.get(name)}
        definitions = {}
    derivation = Derivation(template, given, logs.categories, checked=definitions)
    if not derivation.rules:
        return logs
    horizon = (template.horizon or logged_decisions(template, logs)) if derivation.names_horizon else 0
    view = logs.computing(derivation, set(template.names).difference(template.observed_names), horizon)
    if checked := derivation.rules.keys() & given:
        deque(view.blocks(checked), maxlen=0)
    return view
