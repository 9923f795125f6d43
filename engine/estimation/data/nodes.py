"""A stage as a few nodes, each of which takes one regression: a decision, and each point of loss from view.

Treatment and censoring are the same kind of node, as in van der Laan and Gruber (2012). At a decision the policy sets
the action. At a loss it sets only that the episode stays in view, so those who stay stand in for those who go.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final, Literal

import numpy as np

from ...arrays import Array, grouped, ratio
from ...logs.stages import Decision, Interim, Stage
from ...logs.transitions import Seen
from ...model.terms import Term
from ..thresholds import MANY_ACTIONS, MANY_LEVELS
from .options import NO_OPTIONS, ActionLevels, Scales, numbered_options
from .points import OVER as OVER
from .points import Numbering, Points, refined
from .tallies import Tally

_FEW_CUT: Final = 0.2


@dataclass(frozen=True, eq=False)
class Node:
    """The arrays from `rows` on have an entry for each row of the stage's tally whose outcome here was seen."""

    role: Literal["natural action", "decision", "loss"]
    number: int
    """That of the tally."""
    tally: Tally
    points: Points
    options: ActionLevels
    mass: Array
    """For each point, the logged weight that arrives, whether or not its outcome was seen."""
    rows: Array
    point: Array
    option: Array
    tilt: Array
    """The inverse of the logged propensity, up to a factor, or a product of those. 1 where there is none."""
    pays: Array
    """Whether the row's reward is paid here."""
    following: Array
    """Its point at the next node, or `OVER`."""

    @cached_property
    def weights(self) -> Array:
        own = _at(self.tally.weights, self.rows)
        return own if (self.tilt == 1).all() else np.asarray(own * self.tilt)

    @cached_property
    def counts(self) -> Array:
        return _at(self.tally.counts, self.rows)

    @cached_property
    def rewards(self) -> Array:
        own = _at(self.tally.rows.rewards, self.rows)
        return own if self.pays.all() else np.asarray(own * self.pays)

    @cached_property
    def precedes_reward(self) -> bool:
        return self.role != "loss" or bool(self.pays.any())

    @property
    def shows_all(self) -> bool:
        """Whether nobody who arrives is lost here."""
        return bool(self.weights.sum() >= (1 - 1e-12) * self.mass.sum())

    def without_options(self) -> "Node":
        """The same rows, for a model of something that does not depend on the action."""
        return replace(self, role="natural action", options=NO_OPTIONS, option=np.zeros(len(self.rows), int))

    def keeping(self, actions: Collection[Term]) -> "Node":
        """With only some of its joint actions. The others are then part of what these lead to."""
        kept = [n for n, action in enumerate(self.options.actions) if action in actions]
        coarser, examples = grouped([self.options.columns[n] for n in kept], self.options.size)
        columns = [self.options.columns[n][examples] for n in kept]
        is_range = self.options.is_continuum and len(examples) > MANY_LEVELS
        options = ActionLevels(tuple(self.options.actions[n] for n in kept), columns, len(examples), is_range)
        natural = self.points.natural
        points = replace(self.points, natural=None if natural is None else np.append(coarser, -1)[natural])
        return replace(self, points=points, options=options, option=coarser[self.option])

    def add_by_row(self, totals: Array, amounts: Array) -> None:
        """Adds an amount for each of its rows to totals for each row of the tally."""
        totals[slice(None) if len(self.rows) == len(self.tally) else self.rows] += amounts


class Nodes:
    """The nodes of each stage, linked to those of the stage that follows.

    For tables, the points of one state share a number, even if the rows are listed. With `is_quantity`, an action with
    many levels is read as a point of a range. `texts` never are, and `quantities` are never taken for names.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        tallies: Sequence[Tally],
        for_tables: bool,
        is_quantity: bool = False,
        texts: Collection[str] = (),
        quantities: Collection[str] = (),
    ) -> None:
        self.for_tables = for_tables
        self.stages = stages
        self.tallies = tallies
        self._options: dict[tuple[Term, ...], ActionLevels] = {}
        self._option: dict[int, Array] = {}
        self._points: dict[Decision, Points] = {}
        self._point: dict[int, Array] = {}
        self._reached: dict[int, Array] = {}
        by_actions, by_decision, leading_to = defaultdict(list), defaultdict(list), defaultdict(list)
        for number, stage in enumerate(stages):
            by_actions[stage.decision.actions].append(number)
            by_decision[stage.decision].append(number)
            leading_to[stage.following].append(number)
        scales = Scales(MANY_LEVELS if is_quantity else MANY_ACTIONS, texts, quantities)
        for actions, numbers in by_actions.items():
            own = [tallies[number] for number in numbers]
            options, taken = numbered_options(actions, own)
            is_range = not for_tables and scales.is_range(options, own, taken)
            self._options[actions] = replace(options, is_continuum=True) if is_range else options
            self._option.update(zip(numbers, taken, strict=True))
        for decision, numbers in by_decision.items():
            numbering = Numbering([tallies[n] for n in numbers], [tallies[n] for n in leading_to[decision]])
            self._point.update(zip(numbers, numbering.of_rows, strict=True))
            self._reached.update(zip(leading_to[decision], numbering.reached, strict=True))
            self._points[decision] = numbering.points(decision.members, [self._option[n] for n in numbers], for_tables)
        self._numbers = {stage: number for number, stage in enumerate(stages)}
        self._built: dict[tuple[int, bool], list[Node]] = {}
        self._seeing: dict[Node, list[Node]] = {}

    def of(self, number: int) -> list[Node]:
        """Those of one tally, in order. Each row is weighted by the inverse of its logged propensity."""
        return self._kept(number, is_tilted=self.tallies[number].rows.propensities is not None)

    def untilted(self, number: int) -> list[Node]:
        """With the rows as they were logged, which shows what `null` does."""
        return self._kept(number, is_tilted=False)

    def with_natural_action(self, nodes: list[Node]) -> list[Node]:
        """For a policy that reads the natural action, or leaves something to it: the logs' own is drawn first."""
        if nodes[0] not in self._seeing:
            self._seeing[nodes[0]] = [*self._seeing_natural_action(nodes[0]), *nodes[1:]]
        return self._seeing[nodes[0]]

    def point_of(self, number: int) -> Array:
        """For each row of a tally, its point at the decision."""
        return self._point[number]

    def reached_by(self, number: int) -> Array:
        """For each row of a tally, its point at the next decision, or `OVER`."""
        return self._reached.get(number, np.full(len(self.tallies[number]), OVER))

    @property
    def by_stage(self) -> Iterator[list[Node]]:
        return map(self.of, range(len(self.stages)))

    @property
    def decisions(self) -> Iterator[Node]:
        """The first node of each stage. It has no options where the stage has no action."""
        return (nodes[0] for nodes in self.by_stage)

    def number_of(self, stage: Stage) -> int:
        return self._numbers[stage]

    def following_size(self, number: int) -> int:
        """The number of points of the decision that follows a stage."""
        following = self.stages[number].following
        return self._points[following].size if following else 0

    def levels(self, action: str) -> list[float]:
        """The logged values of one action, at any decision."""
        columns = (pair for each in self._options.values() for pair in zip(each.actions, each.columns, strict=True))
        return sorted({value for term, column in columns if term.name == action for value in column.tolist()})

    def _kept(self, number: int, is_tilted: bool) -> list[Node]:
        if (number, is_tilted) not in self._built:
            ones = np.ones(len(self.tallies[number]))
            inverse = _tilts(self.tallies[number], self._option[number]) if is_tilted else ones
            self._built[number, is_tilted] = self.weighted(number, ones, inverse)
        return self._built[number, is_tilted]

    def weighted(self, number: int, arriving: Array, inverse: Array) -> list[Node]:
        """With each row's weight multiplied by `arriving` as it comes to the decision, and by `inverse` as it acts."""
        stage, tally, option = self.stages[number], self.tallies[number], self._option[number]
        seen = tally.rows.seen
        options = self._options[stage.decision.actions]
        tilt = arriving * inverse
        arrives = _used(stage, tally) & (arriving > 0)
        is_paid = arrives & (seen >= Seen.REWARD)

        def at_risk(interim: Interim, among: Array) -> Array:
            return among & (seen != Seen.END) if interim.follows_ending else among

        # Each link: who arrives, whose outcome is seen, and what is known then beside the state.
        links: list[tuple[Array, Array, Mapping[Term, Array]]] = [(arrives, is_paid, {})]
        known: Mapping[Term, Array] = dict(zip(stage.before_reward.terms, tally.rows.before_reward, strict=True))
        acted = arrives & (seen > Seen.STATE)
        exposed = at_risk(stage.before_reward, acted)
        # Otherwise the decision's own model can be fitted to those who stay.
        needs_own_node = known or tally.rows.keeps_law or tally.rows.propensities is not None or options.actions[1:]
        if (exposed & ~is_paid).any() and (needs_own_node or not np.array_equal(exposed, acted)):
            links = [(arrives, acted, {}), (exposed, exposed & is_paid, known)]
        last_to_pay = len(links) - 1
        if stage.after_reward and (is_paid & (seen == Seen.REWARD)).any():
            exposed = at_risk(stage.after_reward, is_paid)
            known = {**known, **dict(zip(stage.after_reward.terms, tally.rows.after_reward, strict=True))}
            links.append((exposed, exposed & (seen > Seen.REWARD), known))

        nodes = []
        following = self.reached_by(number)
        for position, (exposed, is_seen, known) in reversed(list(enumerate(links))):
            points, point = self._points[stage.decision], self._point[number]
            if position:
                points, point = refined(points, point, option, exposed, known)
            rows = np.flatnonzero(is_seen)
            mass = np.bincount(point[exposed], (tally.weights * (tilt if position else arriving))[exposed], points.size)
            pays = np.full(len(rows), position == last_to_pay) | ((position < last_to_pay) & (following[rows] == OVER))
            role: Literal["decision", "loss"] = "loss" if position else "decision"
            columns = _at(point, rows), _at(option, rows), _at(tilt, rows), pays, _at(following, rows)
            nodes.append(Node(role, number, tally, points, options, mass, rows, *columns))
            following = np.where(exposed, point, OVER)
        return nodes[::-1]

    def _seeing_natural_action(self, decision: Node) -> list[Node]:
        number, tally, points = decision.number, decision.tally, decision.points
        option, point = self._option[number], self._point[number]
        if points.natural is not None and (points.natural >= 0).all():
            return [decision]
        has_acted = option >= 0
        if points.natural is None:
            points, cell = refined(points, point, option, has_acted, {})
            mass = np.bincount(cell[has_acted], tally.weights[has_acted], points.size)
            seeing = replace(decision, points=points, mass=mass, point=cell[decision.rows])
            tilt = np.ones(len(tally))
        else:
            cell = point
            seeing = replace(decision, points=replace(points), mass=decision.mass * (points.natural >= 0))
            # Rows that are listed each have a point, whose mass tells what they were weighted by.
            tilt = ratio(decision.mass[point], tally.weights)
        rows = np.flatnonzero(has_acted & _used(self.stages[number], tally) & (tilt > 0))
        columns = point[rows], np.zeros(len(rows), int), tilt[rows], np.zeros(len(rows), bool), cell[rows]
        plain = replace(decision.points, natural=None)
        return [Node("natural action", number, tally, plain, NO_OPTIONS, decision.mass, rows, *columns), seeing]


def _at(column: Array, rows: Array) -> Array:
    """Its values at some rows. Where they follow one another, it shares the column's memory."""
    if not len(rows) or rows[-1] - rows[0] != len(rows) - 1 or (np.diff(rows) != 1).any():
        return np.asarray(column[rows])
    view = column[rows[0] : rows[-1] + 1]
    view.flags.writeable = False
    return view


def _used(stage: Stage, tally: Tally) -> Array:
    """Where only the end of the logs loses a few rows, a regression does without their step, and saves a node."""
    used, is_cut = tally.weights > 0, tally.rows.seen == Seen.REWARD
    if tally.rows.keeps_law and stage.following == stage.decision:
        return np.asarray(used & ~is_cut)  # A reward without its next state says nothing of their joint law.
    if tally.origins and stage.following == stage.decision and is_cut.any():
        is_earlier = tally.origins.steps < tally.origins.steps[is_cut].min()
        if not (tally.rows.seen[~is_earlier] == Seen.NEXT).any() and is_earlier.mean() > 1 - _FEW_CUT:
            return np.asarray(used & is_earlier)
    return used


def _tilts(tally: Tally, option: Array) -> Array:
    chances = tally.rows.propensities
    if chances is None:
        return np.ones(len(tally))
    inverse = ratio(1, chances)
    weights = tally.weights * (chances > 0)
    totals, sizes = np.bincount(option + 1, weights * inverse), np.bincount(option + 1, weights)
    usual = ratio(totals, sizes)
    # All actions share one scale, since a policy's rows may take several. A blank stands at its action's mean.
    overall = ratio(totals.sum(), sizes.sum()) or 1
    return np.where(weights > 0, inverse, np.where(usual > 0, usual, overall)[option + 1]) / overall
