"""Where memory is long or does not end, a summary may stand for it: a running total, a window or a fading mean.

Least squares picks the form and its rate. That only proposes: a summary stays if the graph, learned again with it,
needs none of the older steps. A variable's own past is never summarised, since that would disguise a hidden cause.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations_with_replacement
from math import inf, log
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..criteria.selection import unused_name
from ..expressions.derivation import FORGOTTEN
from ..independence.claims import Terms, lagged
from ..independence.sample import Sample
from ..model.expressions import Expression, Number, Operation, literal, terms_in
from ..model.mechanisms import implied_edges
from ..model.model import Model
from ..model.summaries import Definition, definition
from ..model.template import Template
from ..model.terms import Index, Step, Term
from .discovery import Discovered
from .search import lag

_LONG: Final = 4
"""So many earlier steps among a variable's parents are worth a summary, though its memory ends."""
_MOST_TRIES: Final = 3
"""Of variables, and for each of its causes."""
_FEWEST_ROWS: Final = 200
_MOST_ROWS: Final = 40_000
_LONGEST_WINDOW: Final = 60
_RATES: Final = np.geomspace(0.01, 0.7, 14)
_INTERACTING: Final = 3
"""So many other causes may bend the effect of a summary."""
_NOTICEABLE: Final = 4
"""A rise in deviance that one parameter is unlikely to make by chance."""


class Proposal(NamedTuple):
    source: str
    summary: Operation
    deviance: float


def with_summaries(found: Discovered, rediscover: Callable[[Model], Discovered]) -> tuple[Discovered, list[Definition]]:
    """The discovery with the summaries that earn their place, and those."""
    kept: list[Definition] = []
    tried: set[Term] = set()
    while len(tried) < _MOST_TRIES and (effect := next((e for e in _burdened(found) if e not in tried), None)):
        tried.add(effect)
        if proposal := _best(found, effect):
            template = Template(found.model)
            target = Term.at(unused_name(f"{proposal.source}_{proposal.summary.operator}", template), "t")
            rule = definition(replace(target, exact=True), proposal.summary, template.is_running)
            edges = (*found.model.edges, *implied_edges([rule], {}))
            other = rediscover(replace(found.model, edges=edges, mechanisms=(*found.model.mechanisms, rule)))
            if _stands_for_the_past(other, effect, proposal.source, target.name):
                found = other
                kept.append(rule)
    return found, kept


def _parents(found: Discovered, effect: Term) -> Terms:
    """The strongest first."""
    edges = (link.edge for link in found.graph.links if link.basis != "order")
    return tuple(edge.source for edge in edges if edge.arrow == "->" and edge.target == effect)


def _burdened(found: Discovered) -> Iterator[Term]:
    """The variables with a long memory: first those that the reward reads, and then the latest."""
    rewarded = {term.name for term in terms_in(found.model.reward or Number(0))}
    for effect in sorted(found.blocks.recurring, key=lambda term: term.name in rewarded)[::-1]:
        lags = list(filter(None, map(lag, _parents(found, effect))))
        if effect in found.graph.lasting or (len(lags) >= _LONG and max(lags) >= _LONG - 1):
            yield effect


def _stands_for_the_past(found: Discovered, effect: Term, source: str, summary: str) -> bool:
    parents = _parents(found, effect)
    older = (term for term in parents if term.name in (source, summary) and lag(term) > 1 + (term.name == source))
    return effect not in found.graph.lasting and any(term.name == summary for term in parents) and not any(older)


def _proxies(found: Discovered, effect: Term) -> set[str]:
    """The variables whose summary would only disguise a lasting hidden cause.

    Memory that does not end betrays one. Whatever heeds such a variable carries the cause on, even an action.
    """
    lasting = {term.name for term in found.graph.lasting} - {*Template(found.model).action_names, effect.name}
    heeding = (each for each in found.blocks.recurring if lasting & {term.name for term in _parents(found, each)})
    return {effect.name, *lasting, *(term.name for term in heeding)}


def _best(found: Discovered, effect: Term) -> Proposal | None:
    """None, unless one predicts about as well as the steps that it would replace."""
    parents, variables = _parents(found, effect), found.sample.variables
    if variables[effect.name].is_text:
        return None
    past = Counter(term.name for term in (*parents, found.graph.lasting.get(effect, effect)) if lag(term))
    proxies = _proxies(found, effect)
    sources = [name for name, _ in past.most_common() if name not in proxies and not variables[name].is_text]
    is_running = found.model.start == "running"
    proposals = []
    for source in sources[:_MOST_TRIES]:
        others = tuple(term for term in parents if term.name != source and lag(term) <= 1)
        recent = tuple(term for term in parents if term.name == source and lag(term) <= 1)
        fit = _Fit(found.sample, effect, source, tuple(t for t in parents if t in (*others, *recent)), is_running)
        if not fit.has_rows:
            continue
        best = fit.best(newest=1)
        replaced = [fit.cells(term) for term in parents if term not in (*others, *recent)]
        if best.deviance > fit.deviance_of_lines(replaced) + _NOTICEABLE * (1 + len(replaced)):
            continue
        # What is known before the decision may belong in the summary itself, which makes a smaller state.
        if lagged(source, 0) in recent and lagged(source, 0) in found.blocks.early:
            whole = _Fit(found.sample, effect, source, others, is_running).best(newest=0)
            best = whole if whole.deviance < best.deviance + 2 * _NOTICEABLE else best
        proposals.append(best)
    return min(proposals, key=lambda proposal: proposal.deviance, default=None)


class _Fit:
    """Regresses the effect on a cubic in a summary of the source and its other `causes`."""

    def __init__(self, sample: Sample, effect: Term, source: str, causes: Terms, is_running: bool) -> None:
        self._sample, self._source, self._is_running = sample, source, is_running
        episodes = max(1, int(np.searchsorted(np.cumsum(sample.lengths), _MOST_ROWS)))
        within = np.flatnonzero(sample.owners < episodes)
        self._series = np.full((sample.longest, episodes), np.nan)
        self._series[sample.steps[within] - 1, sample.owners[within]] = sample.variables[source].values[within]
        self._history = sample.longest // 2 if is_running else 0
        """The first rows of a running process serve no fit, and no summary may need more of them."""
        is_unbroken = np.isfinite(np.cumsum(self._series, axis=0))[sample.steps[within] - 1, sample.owners[within]]
        is_known = np.logical_and.reduce([sample.variables[t.name].is_known[within] for t in (effect, *causes)])
        self._rows = rows = within[is_unbroken & is_known & (sample.steps[within] > self._history)]
        self.has_rows = len(rows) >= _FEWEST_ROWS
        if not self.has_rows:
            return
        self._places = sample.steps[rows] - 1, sample.owners[rows]
        self._mean = float(np.nanmean(self._series))
        lines = [line for term in causes for line in self._lines(term)]
        main = [self._lines(term)[0] for term in causes[:_INTERACTING]]
        self._modifiers = [np.ones(len(rows)), *main, *_products(main, 2)]
        self._main = main
        basis = self._centred(np.array([np.zeros(len(rows)), *lines, *_products(main, 2), *_products(main, 3)]))
        _, sizes, directions = np.linalg.svd(basis, full_matrices=False)
        self._basis = directions[sizes > 1e-8 * sizes.max()]
        self._residual = self._unexplained(self.cells(effect)[None])[0]

    def cells(self, term: Term) -> Array:
        return self._at_rows(term, np.nan_to_num(self._sample.variables[term.name].values))

    def deviance_of_lines(self, columns: list[Array]) -> float:
        """What is left by a regression on these too, with no bends."""
        residual = self._residual
        if columns:
            features = self._unexplained(np.array(columns))
            residual = residual - np.linalg.lstsq(features @ features.T, features @ residual, rcond=1e-10)[0] @ features
        return len(residual) * log(max(residual @ residual, 1e-12 * (self._residual @ self._residual), 1e-300))

    def best(self, newest: int) -> Proposal:
        """Of the summaries that end so many steps back. Between two that fit alike, the one with no parameter."""
        last = Step("t", -newest)
        series = np.vstack([np.full((newest, self._series.shape[1]), np.nan), self._series])[: len(self._series)]
        sums = np.nancumsum(series, axis=0)
        counts = np.maximum(np.arange(1, len(series) + 1) - newest, 0)[:, None]

        def of_range(function: str, first: Step, values: Array, price: float) -> Proposal:
            summary = Operation(function, (Term(self._source, Index(first, last)),))
            return Proposal(self._source, summary, self._deviance(values) + price)

        def window(function: str, length: int) -> Proposal:
            total = sums - np.vstack([np.zeros_like(sums[:length]), sums[:-length]])
            values = total if function == "sum" else total / np.clip(counts, 1, length)
            return of_range(function, last.shifted(1 - length), values, _NOTICEABLE)

        longest = min(_LONGEST_WINDOW, self._history or len(series) - newest - 1)
        windows = [window("sum", length) for length in range(_LONG - 1, longest + 1)]
        options = [self._fading(series, newest), *windows]
        if windows:
            place = min(range(len(windows)), key=lambda n: windows[n].deviance) + _LONG - 1
            options[1:1] = [window("mean", length) for length in range(max(2, place - 2), min(place + 2, longest) + 1)]
        if not self._is_running:
            options.append(of_range("sum", Step("", 1), sums, 0))
        return min(options, key=lambda proposal: proposal.deviance)

    def _fading(self, series: Array, newest: int) -> Proposal:
        """It starts from the mean, unless the first steps show otherwise."""
        from scipy.optimize import fmin, minimize_scalar
        from scipy.signal import lfilter

        spread = float(np.nanstd(self._series)) or 1
        slowest = 1 - FORGOTTEN ** (1 / max(1, self._history - newest)) if self._is_running else _RATES[0] / 2

        def deviance(rate: float, start: float) -> float:
            if not slowest <= rate < 1:
                return inf
            return self._deviance(lfilter([rate], [1, rate - 1], np.nan_to_num(series - start), axis=0))

        rough = min((*_RATES, slowest), key=lambda rate: deviance(rate, self._mean))
        bounds = max(slowest, rough / 1.5), min(rough * 1.5, 0.999)
        fitted = minimize_scalar(deviance, args=(self._mean,), bounds=bounds, options={"xatol": 1e-5})
        rate, start, least = float(fitted.x), self._mean, float(fitted.fun)
        if not self._is_running:

            def of_both(x: Array) -> float:
                return deviance(x[0], self._mean + spread * x[1])

            simplex = np.array([(rate, 0), (rate * 1.1, 0), (rate, 1)])
            both = fmin(of_both, simplex[0], xtol=1e-3, ftol=0.1, disp=False, initial_simplex=simplex)
            if (lower := of_both(both)) < least - _NOTICEABLE:
                rate, start, least = float(both[0]), start + spread * float(both[1]), lower
        rate = _shortest(rate, lambda rate: deviance(rate, start) < least + _NOTICEABLE / 2)
        least = deviance(rate, start)
        fitted_start = start
        start = _shortest(
            start, lambda x: abs(x - fitted_start) < spread and deviance(rate, x) < least + _NOTICEABLE / 2
        )
        settings: list[Expression] = [Number(rate), *[literal(start)] * bool(start and not self._is_running)]
        return Proposal(self._source, Operation("ewma", (lagged(self._source, newest), *settings)), least + _NOTICEABLE)

    def _deviance(self, summary: Array) -> float:
        z = summary[self._places]
        z = (z - z.mean()) / (z.std() or 1)
        return self.deviance_of_lines(
            [*(z * each for each in self._modifiers), *(z**2 * b for b in (1, *self._main)), z**3]
        )

    def _lines(self, term: Term) -> Array:
        return self._at_rows(term, self._sample.variables[term.name].lines)

    def _at_rows(self, term: Term, values: Array) -> Array:
        places = self._sample.places(term)[self._rows]
        return np.where(places >= 0, values[..., places], 0)

    def _centred(self, columns: Array) -> Array:
        """Each step has a mean of its own, unless steps are alike."""
        steps = self._places[0] * self._sample.keeps_steps_apart
        counts = np.maximum(np.bincount(steps), 1)
        return np.array([column - (np.bincount(steps, column) / counts)[steps] for column in columns])

    def _unexplained(self, columns: Array) -> Array:
        centred = self._centred(columns)
        return np.asarray(centred - (centred @ self._basis.T) @ self._basis)


def _products(columns: list[Array], degree: int) -> list[Array]:
    return [np.prod(each, axis=0) for each in combinations_with_replacement(columns, degree)]


def _shortest(number: float, serves: Callable[[float], bool]) -> float:
    """With as few digits as will serve."""
    rounded = (0.0, *(float(f"{number:.{digits}g}") for digits in range(1, 7)))
    found = next(filter(serves, rounded), rounded[-1])
    return int(found) if found.is_integer() else found
