"""A stage as a few nodes, each of which takes one regression: a decision, and each point of loss from view.

Treatment and censoring are the same kind of node, as in van der Laan and Gruber (2012). At a decision the policy sets
the action. At a loss it sets only that the episode stays in view, so those who stay stand in for those who go.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import floor, log10
from typing import Final, Literal

import numpy as np

from ...arrays import Array, grouped, positions, ratio
from ...expressions.compiling import decimal
from ...logs.stages import Decision, Interim, Stage
from ...logs.transitions import Seen
from ...model.terms import Term
from ..thresholds import MANY_ACTIONS, MANY_FRACTIONS, MANY_LEVELS, NEARBY_ACTION, RARE_STATE
from .codes import zigzags
from .tallies import Tally

OVER: Final = -1
_SAME_ACTION: Final = 1e-6
"""A relative difference that single precision could make."""
_FEW_CUT: Final = 0.2
_MENU: Final = 15
_JOINT_MENU: Final = 150


@dataclass(frozen=True, eq=False)
class ActionLevels:
    """The distinct logged values of some joint actions, in sorted order. With no action there is one option."""

    actions: tuple[Term, ...]
    columns: list[Array]
    size: int
    is_continuum: bool = False
    """Whether they are points of a range, which a regression reads between."""

    @cached_property
    def menu(self) -> "ActionLevels":
        """What a learner chooses from: all of them or, of a continuum, evenly spaced ones."""
        if not self.is_continuum:
            return self
        count = min(_MENU, max(2, floor(_JOINT_MENU ** (1 / len(self.columns)))))
        grid = np.meshgrid(*(_spaced(column, count) for column in self.columns), indexing="ij")
        return ActionLevels(self.actions, [each.ravel() for each in grid], grid[0].size)

    def find(self, values: Sequence[Array], size: int) -> Array:
        """Each row's option, or -1 if the logs never take it. In a range of one action, it is the nearest."""
        if len(values) == 1 and size > 4 * self.size and (span := _whole_span(values[0], size // 4)):
            return self.find([np.array(span, float)], len(span)).take(values[0].astype(np.intp) - span.start)
        nearest = []
        for column, wanted in zip(self.columns, values, strict=True):
            if not len(levels := np.unique(column).astype(float)):
                return np.full(size, -1)
            near = levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, wanted)]
            is_same = (np.abs(near - wanted) <= _SAME_ACTION * np.abs(near)) & (near != np.floor(near))
            if self.is_continuum:
                is_same = np.abs(near - wanted) <= NEARBY_ACTION * levels.std() / 3
            nearest.append(np.where(is_same, near, np.nan_to_num(wanted, nan=np.inf)))
        return positions(nearest, self.columns, (size, self.size))


@dataclass(frozen=True, eq=False)
class Points:
    """Where a node's value is wanted: distinct states for tables, and logged rows for regression."""

    terms: tuple[Term, ...]
    columns: list[Array]
    size: int
    state: Array
    """Points that differ only in their natural action share a number."""
    natural: Array | None = None
    """The option that the logs took there, or -1."""
    folds: Array | None = None
    carried: list[Array] = field(default_factory=list)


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


NO_OPTIONS: Final = ActionLevels((), [], 1)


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
        self._most_options = MANY_LEVELS if is_quantity else MANY_ACTIONS
        self._texts = texts
        self._quantities = quantities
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
        for actions, numbers in by_actions.items():
            self._number_options(actions, numbers)
        for decision, numbers in by_decision.items():
            self._number_points(decision, numbers, leading_to[decision])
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

    def _number_options(self, actions: tuple[Term, ...], numbers: Sequence[int]) -> None:
        rows = [self.tallies[number].rows for number in numbers]
        acted = np.concatenate([each.seen > Seen.STATE for each in rows])
        columns = [np.concatenate(same)[acted] for same in zip(*(each.actions for each in rows), strict=True)]
        columns = [decimal(column) if column.dtype.kind == "f" else column for column in columns]
        ids, examples = grouped(columns, int(acted.sum()))
        option = np.full(len(acted), -1)
        option[acted] = ids
        options = ActionLevels(actions, [column[examples] for column in columns], len(examples))
        if not self.for_tables:
            options = replace(options, is_continuum=self._is_range(options, numbers, option))
        self._options[actions] = options if actions else NO_OPTIONS
        self._option.update(zip(numbers, _split(option, list(map(len, rows))), strict=True))

    def _is_range(self, options: ActionLevels, numbers: Sequence[int], option: Array) -> bool:
        """Whether some action is a quantity with many values. `option` is that of each row of these tallies."""
        tallies = [self.tallies[number] for number in numbers]
        count = sum(tally.counts.sum() for tally in tallies)
        for action, column in zip(options.actions, options.columns, strict=True):
            levels, level = np.unique(column, return_inverse=True)
            if action.name in self._texts:
                continue
            if is_continuous(column, count):
                return True
            if len(levels) > self._most_options and all(tally.rows.propensities is None for tally in tallies):
                if has_fractions(levels) or action.name in self._quantities:
                    return True
                own = zip(tallies, _split(np.append(level, -1)[option], list(map(len, tallies))), strict=True)
                if not any(_pays_like_names(tally, taken) for tally, taken in own):
                    return True
        return False

    def _number_points(self, decision: Decision, numbers: Sequence[int], leading: Sequence[int]) -> None:
        own = [self.tallies[number] for number in numbers]
        going = [np.flatnonzero(self.tallies[number].rows.seen == Seen.NEXT) for number in leading]
        keys = [_key(tally, tally.rows.states, 0) for tally in own]
        for number, rows in zip(leading, going, strict=True):
            keys.append([column[rows] for column in _key(self.tallies[number], self.tallies[number].rows.reached, 1)])
        sizes = [*map(len, own), *map(len, going)]
        columns = [np.concatenate(same) for same in zip(*keys, strict=True)]
        ids, examples = grouped(columns, sum(sizes))
        if own[0].origins:
            ids = _in_order_of_rows(ids, sum(map(len, own)))
        parts = _split(ids, sizes)
        self._point.update(zip(numbers, parts, strict=False))
        for number, rows, reached in zip(leading, going, parts[len(own) :], strict=True):
            self._reached[number] = np.full(len(self.tallies[number]), OVER)
            self._reached[number][rows] = reached
        size = len(examples)
        if not own[0].origins:
            self._points[decision] = Points(decision.members, [c[examples] for c in columns], size, np.arange(size))
            return

        def by_point(values: Sequence[Array]) -> Array:
            """A point that is reached, and has no row of its own, has 0."""
            parts = [*values, np.zeros(size - sum(map(len, values)), values[0].dtype)]
            return values[0] if len(values[0]) == size else np.concatenate(parts)

        states = []
        for position in range(len(decision.members)):
            states.append(by_point([tally.rows.states[position] for tally in own]))
            # The tallies share the points' memory, which is most of what a regression takes.
            for tally, column in zip(own, np.split(states[-1], np.cumsum(sizes[: len(own)])), strict=False):
                tally.rows.states[position] = column
        natural = by_point([self._option[number] for number in numbers])
        if self.for_tables:
            self._points[decision] = Points(decision.members, states, size, grouped(states, size).ids, natural)
            return
        carried = dict.fromkeys(term for tally in own for term in tally.rows.carried)
        self._points[decision] = Points(
            decision.members,
            states,
            size,
            np.arange(size),
            natural,
            by_point([tally.origins.folds for tally in own if tally.origins]),
            [by_point([t.rows.carried.get(term, np.zeros(len(t), bool)) for t in own]) for term in carried],
        )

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
                points, point = _refined(points, point, option, exposed, known)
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
            points, cell = _refined(points, point, option, has_acted, {})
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


def is_continuous(values: Array, count: float) -> bool:
    return has_fractions(values) and len(np.unique(values)) > min(MANY_FRACTIONS, max(MANY_LEVELS, count / RARE_STATE))


def _pays_like_names(tally: Tally, level: Array) -> bool:
    rows = (tally.rows.seen >= Seen.REWARD) & (tally.weights > 0)
    return zigzags(level[rows], tally.rows.rewards[rows], tally.weights[rows], tally.counts[rows])


def has_fractions(column: Array) -> bool:
    return column.dtype.kind == "f" and bool((column != np.floor(column)).any())


def _whole_span(values: Array, longest: int) -> range | None:
    """From the least to the most, if they are whole numbers that lie close together."""
    low, high = values.min(), values.max()
    is_short = -longest < low <= high < min(low + longest, 2**31)
    return range(int(low), int(high) + 1) if is_short and not has_fractions(values) else None


def _spaced(column: Array, count: int) -> Array:
    """Some round values across the bulk of a column, or all its values if they are few."""
    levels = np.unique(column)
    if len(levels) <= MANY_LEVELS:
        return levels
    low, high = np.quantile(levels, [0.02, 0.98])
    digits = 1 - floor(log10((high - low) / count))
    return np.unique(np.round(np.linspace(low, high, count), digits if has_fractions(levels) else min(digits, 0)))


def _key(tally: Tally, columns: list[Array], ahead: int) -> list[Array]:
    """What names a point: its state, or for rows that are not merged their place in the logs."""
    return [tally.origins.steps + ahead, tally.origins.episodes] if tally.origins else columns


def _in_order_of_rows(ids: Array, listed: int) -> Array:
    """Numbers the points anew, so that each of the first rows, which are all distinct, has its own position."""
    numbers = np.full(ids.max(initial=-1) + 1, -1)
    numbers[ids[:listed]] = np.arange(listed)
    numbers[numbers < 0] = np.arange(listed, len(numbers))
    return np.asarray(numbers[ids])


def _at(column: Array, rows: Array) -> Array:
    """Its values at some rows. Where they follow one another, it shares the column's memory."""
    if not len(rows) or rows[-1] - rows[0] != len(rows) - 1 or (np.diff(rows) != 1).any():
        return np.asarray(column[rows])
    view = column[rows[0] : rows[-1] + 1]
    view.flags.writeable = False
    return view


def _split(values: Array, sizes: Sequence[int]) -> list[Array]:
    return np.split(values, np.cumsum(sizes)[:-1])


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
    usual = ratio(np.bincount(option + 1, weights * inverse), np.bincount(option + 1, weights))
    # All actions share one scale, since a policy's rows may take several. A blank stands at its action's mean.
    overall = ratio(weights @ inverse, weights.sum()) or 1
    return np.where(weights > 0, inverse, np.where(usual > 0, usual, overall)[option + 1]) / overall


def _refined(
    points: Points, point: Array, option: Array, among: Array, known: Mapping[Term, Array]
) -> tuple[Points, Array]:
    """The points of some rows once their action and these variables are known too, and the new point of each row."""
    rows = np.flatnonzero(among)
    state = grouped([points.state[point[rows]], *(c[rows] for c in known.values() if points.folds is None)], len(rows))
    ids, examples = grouped([point[rows], state.ids, option[rows]], len(rows))
    refined = np.full(len(point), OVER)
    refined[rows] = ids
    rows, earlier = rows[examples], point[rows[examples]]
    return Points(
        (*points.terms, *known),
        [*(column[earlier] for column in points.columns), *(column[rows] for column in known.values())],
        len(rows),
        state.ids[examples],
        option[rows],
        None if points.folds is None else points.folds[earlier],
        [column[earlier] for column in points.carried],
    ), refined
