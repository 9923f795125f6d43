"""What predicts the action, the loss or the reward, on all steps' rows together. Every fit adjusts for it.

A confounder that one fit's outcomes show too faintly is then still balanced, if the behaviour shows it. This is the
double selection of Belloni, Chernozhukov and Hansen (2014).
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Final

import numpy as np

from ....arrays import Array, grouped, positions, ratio
from ....model.terms import Term
from ...data.codes import zigzags
from ...data.nodes import Node, Nodes
from ...data.options import has_fractions
from ...thresholds import MANY_LEVELS
from .arrivals import Arrivals, arrivals_at
from .cells import cell_scores
from .indices import fitted_means, single_indices
from .levels import SIGNIFICANT, best_grouping, spread_between
from .pairs import Pairs, Source, state_columns
from .search import MOST_ROWS, Search
from .terms import CONSTANT, Factor, Product, Readings, Variable, plain_lines, readable, variables_of

_LUCK: Final = 1.0
"""A useless term costs a little variance, and a missed one costs bias."""
_SURE: Final = 0.1
_MOST_SLOPES: Final = 30


class Behaviour:
    """`texts` are names, and `quantities` are not, whatever the logs look like."""

    def __init__(self, nodes: Nodes, texts: Collection[str], quantities: Collection[str] = ()) -> None:
        every = [node for own in nodes.by_stage for node in own]
        self.rows = sum(node.points.size for node in every)
        self.variables: list[Variable] = []
        self.terms: list[Product] = []
        self.doubtful: set[Product] = set()
        """See `Found`."""
        self.discrete: set[Source] = set()
        """The columns of names, and of whole numbers that may be names."""
        self.names: set[Source] = set()
        """Those that are, or that the logs show to be."""
        for source, values in _samples(every):
            name = source.name if isinstance(source, Term) else None
            self.variables += variables_of(source, values, name in texts)
            self.names |= {source} if name in texts else set()
            may_be_name = not has_fractions(values) or len(np.unique(values)) <= MANY_LEVELS
            if name in texts or (may_be_name and name not in quantities):
                self.discrete.add(source)
        alike = defaultdict(list)
        for node in (node for node in every if len(node.rows)):
            alike[node.role, node.points.terms, len(node.points.carried), node.options].append(node)
        families = [each for each in map(arrivals_at, alike.values()) if each.pairs.sources and len(each.responses)]
        for arrivals in families:
            self._find_codes(arrivals)
        for arrivals in families:
            self._select(arrivals)

    def variables_at(self, pairs: Pairs) -> list[Variable]:
        known = frozenset(pairs.sources)
        return [variable for variable in self.variables if variable.sources <= known]

    def terms_at(self, pairs: Pairs) -> list[Product]:
        return [CONSTANT, *readable(self.terms, pairs.sources)]

    def _lines_at(self, pairs: Pairs) -> list[Product]:
        return plain_lines(self.variables_at(pairs))

    def _find_codes(self, arrivals: Arrivals) -> None:
        """No curve is fitted along a whole number whose neighbouring values act unalike."""
        pairs, weights, counts, *_ = arrivals
        variables = self.variables_at(pairs)
        whole = [each for each in variables if each.shape == "curve" and each.sources <= self.discrete]
        whole = [each for each in whole if not 0 < len(each.levels) <= MANY_LEVELS]
        if not whole:
            return
        lines = [CONSTANT, *((Factor(variable),) for variable in variables if variable.shape != "none")]
        residuals = arrivals.left_by(lines).responses
        for variable in whole:
            (source,) = variable.sources
            level = grouped([pairs.column(source)], len(pairs)).ids
            if any(zigzags(level, each, weights, counts) for each in residuals):
                self.variables[self.variables.index(variable)] = replace(variable, shape="line")
                self.names.add(source)

    def _select(self, arrivals: Arrivals) -> None:
        (pairs, weights, counts, choices, _), responses = arrivals, arrivals.responses
        search = Search(self.variables_at(pairs), pairs, weights, counts, is_polynomial=True)
        smooth = [CONSTANT, *search.extended([CONSTANT], responses, _SURE).terms]
        if len({factor.variable for term in smooth for factor in term}) > 1:
            self.variables += single_indices(smooth, self._lines_at(pairs), arrivals)
        self.terms += [term for term in smooth[1:] if term not in self.terms]
        search = Search(self.variables_at(pairs), pairs, weights, counts)
        found = search.extended(self.terms_at(pairs), responses, _LUCK)
        self.terms += found.terms
        self.doubtful |= found.doubtful
        if len(choices):
            self.terms += self._level_terms(arrivals)
            self.variables += fitted_means(self.terms_at(pairs), arrivals, choices)
            self._add_cells(arrivals)

    def _add_cells(self, arrivals: Arrivals) -> None:
        terms = self.terms_at(arrivals.pairs)
        uses = Counter(factor.variable for term in terms for factor in term)
        numbers = sorted((line.variable for (line,) in self._lines_at(arrivals.pairs)), key=lambda each: -uses[each])
        cells = [(Factor(score),) for score in cell_scores(numbers, arrivals.left_by(terms))]
        self.terms += cells
        self.doubtful.update(cells)

    def _level_terms(self, arrivals: Arrivals) -> list[Product]:
        """How much more than expected each level of a name makes each choice, and how much more with each number.

        A level's own effect on the outcome is shrunk, and a rare one has none. Adjusting for these removes their
        confounding all the same (Mundlak 1978).
        """
        pairs, weights, counts, *_ = arrivals
        levels = {s: grouped([pairs.column(s)], len(pairs)).ids for s in pairs.sources if s in self.discrete}
        levels = {source: level for source, level in levels.items() if level.max() > 1}
        if not levels:
            return []
        lines = [CONSTANT, *self._lines_at(pairs)[:_MOST_SLOPES]]
        values = Readings(pairs).matrix(lines)
        terms: list[Product] = []
        for left in arrivals.left_by(self.terms_at(pairs)).choices:
            for source, level in levels.items():
                for line, own in zip(lines, values, strict=True):
                    needed = SIGNIFICANT + 1 if line else SIGNIFICANT - 1
                    if spread_between(level, left * own, weights, counts).score > needed:
                        terms.append((Factor(_level_means((source,), pairs, weights, left, own)), *line))
            best = best_grouping(list(levels), pairs, left, weights, counts) if len(levels) > 1 else None
            if best and len(best.sources) > 1:
                terms.append((Factor(_level_means(best.sources, pairs, weights, left, values[0])),))
        return terms


def _level_means(sources: tuple[Source, ...], pairs: Pairs, weights: Array, residuals: Array, line: Array) -> Variable:
    """The slope of some residuals on a line, in each group of these columns. On a constant, it is their mean."""
    columns = [pairs.column(source) for source in sources]
    group, examples = grouped(columns, len(pairs))
    slopes = ratio(np.bincount(group, weights * residuals * line), np.bincount(group, weights * line**2))
    keys = [column[examples] for column in columns]
    read = partial(_looked_up, sources, keys, np.append(slopes / np.std(slopes[group] * line), 0))
    return Variable(frozenset(sources), read, is_plain=False, is_costly=True)


def _samples(nodes: Sequence[Node]) -> Iterator[tuple[Source, Array]]:
    """Some logged values of each column, from all the steps that have it. Its least and its most are among them."""
    columns: dict[Source, dict[int, Array]] = defaultdict(dict)
    for node in nodes:
        for source, column in state_columns(node.points).items():
            if node.role != "loss" or source not in columns:
                columns[source][id(column)] = column
        for action, levels in zip(node.options.actions, node.options.columns, strict=True):
            columns[action][node.number] = levels[node.option]
    for source, own in columns.items():
        if parts := [part for part in own.values() if len(part)]:
            step = 1 + sum(map(len, parts)) // MOST_ROWS
            yield source, np.concatenate([each for part in parts for each in (part[::step], [part.min(), part.max()])])


def _looked_up(sources: Sequence[Source], keys: Sequence[Array], values: Array, readings: Readings) -> Array:
    """The last value is for groups that were not seen."""
    pairs = readings.pairs
    return np.asarray(values[positions([pairs.column(each) for each in sources], keys, (len(pairs), len(keys[0])))])
