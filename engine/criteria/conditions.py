"""The conditions on a state. Each says which open walk, at decision t, would break it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Final

from ..walks.defined import never_revisited
from ..walks.kinds import BACKDOOR, CONNECTING, PARENT, SPOUSE, TRIVIAL
from ..walks.search import Question
from .process import Process
from .splits import ByNothing, ByState
from .swig import Swig

Condition = Callable[[Process, int], Question]


def carried_over(process: Process, t: int) -> Question:
    """Assumption 1: S_t ⊆ S_{t-1} ∪ A_{t-1} ∪ X_t."""
    return _only_new(process, process.state(t) - process.state(t - 1), t)


def reward_in_view(process: Process, t: int) -> Question:
    """Assumption 1, for the reward: R_{t+1} ⊆ S_t ∪ A_t ∪ X_{t+1}."""
    return _only_new(process, frozenset(process.payments.reads(t)) - process.state(t), t + 1)


def memoryless(process: Process, t: int) -> Question:
    """Assumption 2: S_t separates N_{t+1} from H_t."""
    return _remembering(process, t, without=())


def sharp_memoryless(process: Process, t: int) -> Question:
    """Assumption 2 in the graph without A_t, which is all that the proof of the paper's Lemma 4 uses."""
    return _remembering(process, t, without=process.actions(t))


def sufficient(process: Process, t: int) -> Question:
    """The state also screens off all else that was observed."""
    timeline = process.timeline
    state = process.state(t)
    return replace(
        sharp_memoryless(process, t),
        is_target=lambda v: v not in state and timeline.is_observed(v) and timeline.known(v) <= t,
    )


def forgets_rewards(process: Process, t: int) -> Question:
    """The state also screens off earlier rewards, which the joint law needs and the value does not."""
    state, forgotten = process.state(t), process.forgotten(t)
    return replace(
        sharp_memoryless(process, t),
        is_target=lambda v: forgotten(v) or (v not in state and process.payments.is_read(v, 1, t - 1)),
    )


def backdoor(process: Process, t: int) -> Question:
    """Assumption 3: S_t blocks every back-door path from A_t to a later N."""
    actions = process.actions(t)
    later_news = process.news_between(t + 1, process.horizon + 1)
    return Question(process.timeline, BACKDOOR, actions, later_news, process.state(t), avoid=actions)


def unconfounded(process: Process, t: int) -> Question:
    """Assumption 3*: the same once the policy takes all later decisions."""
    swig = Swig(ByState(process, t + 1), marked="set")
    question = backdoor(process, t)
    return replace(question, graph=swig, is_target=lambda v: question.is_target(swig.template.whole(v)))


def immediate(process: Process, t: int) -> Question:
    """Equation 7: no back-door path to the next step."""
    return replace(backdoor(process, t), is_target=process.news_between(t + 1, t + 1), ceiling=process.ceiling(t))


def ignorable(process: Process, t: int) -> Question:
    """Assumption 7: under the policy, S_t and the earlier natural actions separate natural A_t from later rewards."""
    swig = Swig(ByState(process), marked="set")
    given = {*map(swig.acted, process.state(t)), *(action for k in range(1, t) for action in process.actions(k))}

    def is_later_reward(vertex: int) -> bool:
        whole = swig.template.whole(vertex)
        is_seen = vertex == swig.acted(whole) and vertex not in given
        if swig.template.variable_of(whole) == process.problem.survival:
            return t < process.timeline.known(whole) <= process.horizon
        return is_seen and process.payments.is_read(whole, t, process.horizon)

    return Question(swig, CONNECTING, process.actions(t), is_later_reward, given)


def transient(process: Process, t: int) -> Question:
    """In the split graph, S_t and A_t separate N_{t+1} from F_t, which is H_t with the earlier natural actions."""
    return _in_split_graph(process, t, process.news(t + 1), last_natural=t - 1)


def natural_transition(process: Process, t: int) -> Question:
    """They also separate N_{t+1} from the natural action of step t."""
    return _in_split_graph(process, t, process.news(t + 1), last_natural=t)


def natural_behaviour(process: Process, t: int) -> Question:
    """In the split graph, S_t separates the natural action of step t from F_t."""
    halves = {process.timeline.template.half(action, "natural") for action in process.actions(t)}
    return replace(_in_split_graph(process, t, halves, last_natural=t - 1), given=process.state(t))


def parents_in_state(process: Process, t: int) -> Question:
    """Assumption 10: an action's parents lie in S_t ∪ A_t."""
    actions, state = process.actions(t), process.state(t)
    return Question(process.timeline, PARENT, actions, lambda v: v not in state, state, avoid=actions)


def no_hidden_cause(process: Process, t: int) -> Question:
    """Assumption 10: an action's bidirected edges stay inside A_t."""
    return replace(parents_in_state(process, t), kind=SPOUSE, is_target=lambda _: True)


def _remembering(process: Process, t: int, without: Iterable[int]) -> Question:
    """Given S_t, does a walk from N_{t+1} reach H_t in the graph without these vertices?"""
    timeline, news = process.timeline, process.news(t + 1)
    avoid = never_revisited(news, timeline.template.defined).union(without)
    return Question(timeline, CONNECTING, news, process.forgotten(t), process.state(t), avoid, process.ceiling(t))


def _in_split_graph(process: Process, t: int, sources: set[int], last_natural: int) -> Question:
    """Given S_t and A_t, does a walk reach H_t, or a natural action up to this step?"""
    timeline = process.timeline
    forgotten = process.forgotten(t)

    def is_target(vertex: int) -> bool:
        whole = timeline.template.whole(vertex)
        return forgotten(vertex) if vertex == whole else timeline.step(whole) <= last_natural

    given = process.state(t).union(process.actions(t))
    return Question(Swig(ByNothing(timeline)), CONNECTING, sources, is_target, given, ceiling=process.ceiling(t))


def _only_new(process: Process, vertices: frozenset[int], t: int) -> Question:
    """These vertices all lie in A_{t-1} ∪ X_t."""
    return Question(process.timeline, TRIVIAL, vertices, lambda v: process.timeline.known(v) != t)


CRITERIA: Final[dict[str, tuple[Condition, ...]]] = {
    "nested": (carried_over, reward_in_view),
    "memoryless": (memoryless,),
    "sharp memoryless": (sharp_memoryless,),
    "sufficient": (sufficient, reward_in_view),
    "backdoor": (backdoor,),
    "unconfounded": (unconfounded,),
    "immediate": (immediate,),
    "ignorable": (ignorable,),
    "randomized": (parents_in_state, no_hidden_cause),
    "transient": (transient,),
    "natural": (natural_transition, natural_behaviour),
}

THEOREM: Final = ("nested", "memoryless", "backdoor")
SHARP: Final = ("nested", "sharp memoryless", "unconfounded")
TRANSIENT: Final = ("nested", "transient")
NATURAL: Final = ("nested", "natural")

IN_SPLIT_GRAPH: Final = (transient, natural_transition, natural_behaviour)
ABOUT_MEMORY: Final = (memoryless, sharp_memoryless, sufficient, forgets_rewards, *IN_SPLIT_GRAPH)
"""These search from the present, which is small, so their walks end at the forgotten variable."""
