"""Failures, in the words of someone who knows the problem and not the theory."""

from typing import Literal

from ...engine.criteria import conditions
from ...engine.criteria.conditions import Condition
from ...engine.horizons.claim import Failure
from ...engine.model.summaries import is_moving_window
from ...engine.model.template import Template
from ...engine.model.terms import Vertex
from ...engine.search.obstacles import Obstacle


def spoken(vertex: Vertex) -> str:
    name = f"the policy's {vertex.name}" if vertex.set_by_policy else vertex.name
    name = f"the natural {name}" if vertex.is_natural else name
    return name if vertex.step is None else f"{name} at step {vertex.step}"


def why_it_fails(condition: Condition | Literal["censoring"], failure: Failure, template: Template) -> str:
    t, path = failure.step, failure.path
    first = spoken(path.vertices[0])
    last = spoken(path.vertices[-1])
    match condition:
        case "censoring":
            return _informative(failure, template)
        case conditions.carried_over:
            return f"the state at step {t} holds {first}, which is not new and was not in the state at step {t - 1}"
        case conditions.reward_in_view:
            return f"the reward after decision {t} reads {first}, which is not in the state at step {t}"
        case conditions.parents_in_state:
            is_hidden = _is_hidden(path.vertices[-1], template)
            return f"{first} depends on {last}, which {'is hidden' if is_hidden else 'the state leaves out'}"
        case conditions.no_hidden_cause:
            return link(failure, template)
    if path.vertices[0].is_natural:
        if path.vertices[0].step in (t, None) and condition is conditions.natural_transition:
            return f"decision {t} is confounded: {link(failure, template)}"
        return f"confounding outlasts its step: {link(failure, template)}"
    if condition in conditions.ABOUT_MEMORY:
        return f"the state at step {t} leaves out {first}, but {link(failure, template)}{_window(failure, template)}"
    return f"decision {t} is confounded: {link(failure, template)}"


def states_searched(is_regime: bool, numbered: int) -> str:
    if is_regime:
        return "nested states"
    if numbered:
        return f"those that are the same at every step, even with numbered members up to step {numbered}"
    return "those that are the same at every step"


def why_no_state(obstacle: Obstacle, template: Template) -> str:
    cause, path, t, left_out = obstacle
    if path is None:
        return "the reward or `with` needs a member that is ruled out"
    condition = f"without {' and '.join(left_out)}, " if left_out else ""
    if cause == "not allowed":
        return f"{condition}the state at step {t} would need {spoken(path.vertices[0])}, which is ruled out"
    if cause == "censoring":
        return condition + _informative(Failure(t, t, path, path.vertices), template)
    story = link(Failure(t, t, path, path.vertices), template)
    if cause == "confounding":
        return f"{condition}nothing observed blocks this confounding: {story}"
    return f"{condition}memory would be endless: {story}, and so on however far back one looks"


def _window(failure: Failure, template: Template) -> str:
    """Why a moving window on the path cannot stand for its own past."""
    held = {vertex.name for vertex in failure.given}.intersection(vertex.name for vertex in failure.path.vertices)
    for rule in template.model.mechanisms:
        if rule.target.name in held and is_moving_window(rule):
            return f"; {rule.target.name} is a moving window, whose next value depends on the step that it drops"
    return ""


def _informative(failure: Failure, template: Template) -> str:
    if not failure.path.arrows:
        needed = spoken(failure.path.vertices[0])
        return f"{needed} is needed, and `censored` reads it, so those who are lost have nobody to stand in for them"
    return f"those who stay in view cannot stand in for those who are lost: {link(failure, template)}"


def link(failure: Failure, template: Template) -> str:
    """What an open path says of its two ends."""
    vertices, arrows = failure.path.vertices, failure.path.arrows
    first = spoken(vertices[0])
    last = spoken(vertices[-1])
    if colliders := failure.path.colliders():
        collider = colliders[0]
        held = spoken(collider) if collider in failure.given else f"an effect of {spoken(collider)}"
        if collider.name not in template.numbers:
            held = f"not having ended by step {collider.step}" if collider.step else "not having ended"
        others = f" and on {len(colliders) - 1} more" if colliders[1:] else ""
        return f"{first} and {last} become linked by conditioning on {held}, where two causes meet,{others}".rstrip(",")
    if "<->" in arrows:
        return f"{first} and {last} share a hidden cause"
    if arrows[0] != arrows[-1]:
        fork = vertices[arrows.index("->")]
        return f"{first} and {last} share a {'hidden ' * _is_hidden(fork, template)}cause, {spoken(fork)}"
    cause, *between, effect = vertices if arrows[0] == "->" else vertices[::-1]
    return f"{spoken(cause)} affects {spoken(effect)}" + (f" through {spoken(between[0])}" if between else "")


def _is_hidden(vertex: Vertex, template: Template) -> bool:
    return template.numbers.get(vertex.name) in template.latents
