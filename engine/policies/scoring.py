"""A policy as a Python function, of one row or of a whole dataframe."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.compiling import evaluate, inputs_of
from ..expressions.labels import Labels
from ..expressions.vocabulary import Value, Vocabulary
from ..model.expressions import Category, Expression, Number, Table, Time, operations, terms_in
from ..model.mechanisms import Policy
from ..model.model import Mechanism
from ..model.readers import allowed_at_decision
from ..model.template import Template
from ..model.terms import Term, Vertex, quoted
from .columns import Column, FrameSource, RowSource, Source
from .history import USUAL_IDS, USUAL_TIMES, History
from .inputs import Inputs
from .rules import Read, Rules, leniently, only_leaves_to_null


class Scorer:
    """Call it with a row, such as `h({"L": 0.3, "A[t-1]": 1}, t=2)`, or with a pandas, polars or Arrow frame.

    A bare name is the current step. A row gives its action, and a frame an array of them; joint actions come as a dict.
    The natural action is in `"natural(A)"` or `"A"`, and an earlier one in `"natural(A[t-1])"`.
    A decision that the policy leaves to `null` is None, or in an array of numbers NaN.

    A defined variable that has no column is computed, from such columns as `"A[t-1]"` or `"A[1]"`, or from a history.
    That is a frame with a row for each step, whose columns `id` and `time` say which. It gives an action for each row,
    or with `t` one for each episode, in the order of their ids.
    """

    def __init__(
        self, policy: Policy, template: Template, horizon: int | None, categories: Mapping[str, tuple[str, ...]]
    ) -> None:
        """`categories` are the known words of the text variables."""
        self.name = policy.name
        self._horizon = horizon
        self._rules = Rules(policy, template, horizon or 0)
        self._allowed = allowed_at_decision(template)
        self._has_past = template.is_running
        self._actions = template.action_names
        self._categories = {name: words for name, words in categories.items() if name in self._actions}
        self._labels = {name: words for name, words in categories.items() if isinstance(words, Labels)}
        self._inputs = Inputs(template, horizon or 0, categories)

    def __repr__(self) -> str:
        return f"<policy {quoted(self.name)}>"

    def __call__(self, rows: Any, t: int | None = None, *, id: str | None = None, time: str | None = None) -> Any:
        source = RowSource(rows) if isinstance(rows, Mapping) else FrameSource(rows)
        if isinstance(source, FrameSource) and (id or time or self._needs_history(source, t)):
            answers = self._along(source, id, time, t and self._decision(t))
        elif id or time:
            raise Error("`id` and `time` name columns of a frame, and this is one row")
        else:
            k = self._decision(t)
            title = partial(self._title, source=source, k=k, t=t)
            answers = self._score(self._inputs.beside(source, self._reads([k]), title, t), k, t)
        return answers if len(answers) > 1 else next(iter(answers.values()), None)

    def _needs_history(self, source: FrameSource, t: int | None) -> bool:
        """Whether it has times, and nothing else shows the past that a summary needs."""
        if not any(title in source.titles for title in USUAL_TIMES) or any("[" in str(c) for c in source.titles):
            return False
        terms = (term for rule in self._rules.policy.rules for term in terms_in(rule.expression))
        return any(self._inputs.needs_past(term) and not self._title(term, source, t or 0, t) for term in terms)

    def _along(self, source: FrameSource, id: str | None, time: str | None, t: int | None) -> dict[str, Any]:
        """The rows that a running process needs as history, and those past the horizon, get no action."""
        id, time = (
            title or next((name for name in usual if name in source.titles), None)
            for title, usual in ((id, USUAL_IDS), (time, USUAL_TIMES))
        )
        history = History(source, id, time, t, self._has_past)
        height, episodes = history.shape
        runs: list[tuple[int, int | None, range]]
        if t:
            runs = [(t, t, range(height - 1, height))]
        elif self._has_past:
            runs = [(self._decision(None), None, range(height))]
        else:
            decisions = range(1, min(height, self._horizon or height) + 1)
            apart = decisions if self._depends_on_step else decisions[: self._inputs.depth(self._reads([1]))]
            runs = [(k, k, range(k - 1, k)) for k in apart]
            runs += [(0, None, range(len(apart), len(decisions)))] if len(apart) < len(decisions) else []
        cells = self._inputs.along(source, history, self._reads(k for k, _, _ in runs))
        parts = []
        for k, step, rows in runs:
            part, origins = cells.at(self._reads([k]), rows, k, may_skip=not t)
            parts.append((np.arange(episodes) if t else origins, self._score(part, k, step)))
        size = episodes if t else source.size
        return {action: _placed([(at, own[action]) for at, own in parts], size) for action in self._actions}

    def _reads(self, decisions: Iterable[int]) -> list[Term]:
        """What the rules of these decisions and `allow` read, but for what they set."""
        found: dict[Term, None] = {}
        for k in decisions:
            rules = self._rules_at(k)
            terms = (term for rule in (*rules.values(), self._allowed or Number(1)) for term in terms_in(rule))
            found |= dict.fromkeys(term for term in terms if not self._is_set(term, rules, k))
        return list(found)

    def _rules_at(self, k: int) -> dict[str, Expression]:
        return {action: rule for action in self._actions if (rule := self._rules.at(action, k)) is not None}

    def _score(self, source: Source, k: int, t: int | None) -> dict[str, Any]:
        is_row = source.noun == "row"
        rules = self._rules_at(k)
        checked = self._checked(rules, source, k, t)
        reads = [term for rule in rules.values() for term in terms_in(rule)]
        limits = [term for term in terms_in(checked) if not self._is_set(term, rules, k)]
        titles = {term: title for term in (*reads, *limits) if (title := self._title(term, source, k, t))}
        columns = {term: source.column(title) for term, title in titles.items()}
        for term in (term for term in reads if term in columns and columns[term].is_blank.any()):
            raise source.blank(titles[term], int(columns[term].is_blank.argmax()))
        vocabulary = self._vocabulary(rules, columns).extended([checked])

        def read(term: Term) -> Any:
            if t and not self._has_past and term.index and term.index.first.at(k, self._rules.horizon) < 1:
                return 0.0
            if term not in columns and only_leaves_to_null(term, rules):
                return np.nan
            if term not in columns:
                raise Error(f"{self._rules.label} reads `{term.plain()}`, which the {source.noun} does not have")
            values, _, words = columns[term]
            return values if words is None else np.array([vocabulary.code(word) for word in words])[values]

        drawn = self._rules.draw(k, rules, read, source.size, vocabulary, np.random.default_rng())
        is_shown = ~np.any([np.zeros(source.size, bool), *(columns[term].is_blank for term in limits)], axis=0)
        if len(broken := np.flatnonzero(self._breaches(checked, drawn, read, k, vocabulary) & is_shown)):
            where = "this row" if is_row else f"row {broken[0]} of the frame"
            raise Error(f"{self._rules.label} breaks `allow` in {where}", help="choose its action by other means")
        chosen = {action: drawn.get(action, np.full(source.size, np.nan)) for action in self._actions}
        return {
            action: _one(vocabulary, action, codes[0]) if is_row else vocabulary.decoded(action, codes)
            for action, codes in chosen.items()
        }

    @property
    def _depends_on_step(self) -> bool:
        allows_by_step = self._allowed is not None and Time() in inputs_of(self._allowed)
        return bool(self._rules.numbered_steps) or self._rules.reads_time or allows_by_step

    def _decision(self, t: int | None) -> int:
        rules = self._rules
        if t is None:
            steps = {rule.step and rule.step.at(0, rules.horizon) for rule in rules.policy.rules}
            if len(steps) > 1 or rules.reads_time:
                raise Error(f"{rules.label} depends on the step", help="say which, as in `t=1`")
            return next(iter(steps), None) or 0
        if not isinstance(t, int | np.integer) or t < 1:
            raise Error("decisions are numbered from 1", help="the first is `t=1`")
        if self._horizon and t > self._horizon:
            raise Error(f"there is no decision {t}: {rules.label} is for a horizon of {self._horizon}")
        return int(t)

    def _checked(self, rules: Mapping[str, Expression], source: Source, k: int, t: int | None) -> Expression:
        """What `allow` asks, if the rows show all that it reads."""
        if self._allowed is None or (t is None and Time() in inputs_of(self._allowed)):
            return Number(1)
        terms = terms_in(self._allowed)
        is_shown = all(self._is_set(term, rules, k) or self._title(term, source, k, t) for term in terms)
        return leniently(self._allowed) if is_shown else Number(1)

    def _breaches(
        self, condition: Expression, drawn: Mapping[str, Array], read: Read, k: int, vocabulary: Vocabulary
    ) -> Array:
        """By row, whether the actions that were set break the condition. Keeping the natural one sets none."""

        def natural(action: Term) -> Any:
            term = replace(action, is_natural=True)
            return read(term) if term in terms_in(self._rules.at(action.name, k) or Number(0)) else np.nan

        own = {term: drawn[term.name] for term in terms_in(condition) if self._is_set(term, drawn, k)}
        if not own:
            return np.zeros(1, bool)
        values: dict[Term | Time, Any] = {Time(): k}
        values |= {term: np.nan_to_num(own[term]) if term in own else read(term) for term in terms_in(condition)}
        is_left = np.any([np.isnan(column) | (column == natural(term)) for term, column in own.items()], axis=0)
        return np.asarray((evaluate(condition, values, vocabulary, "`allow`") == 0) & ~is_left)

    def _is_set(self, term: Term, actions: Collection[str], k: int) -> bool:
        return term.name in actions and self._rules.is_now(term, k)

    def _title(self, term: Term, source: Source, k: int, t: int | None) -> str | None:
        return next((title for title in self._titles(term, k, t) if title in source.titles), None)

    def _titles(self, term: Term, k: int, t: int | None) -> Iterator[str]:
        yield term.plain()
        step = term.index.first.at(k, self._rules.horizon) if term.index else k
        if term.index and t:
            yield str(Vertex(term.name, step, "natural" if term.is_natural else ""))
        if step == k:
            yield replace(term, index=None).plain()
        # Until the policy has replaced it, an action's own column holds its natural value.
        if term.is_natural and (step == k or (t and step < 1)):
            yield from self._titles(term.whole, k, t)

    def _vocabulary(self, rules: Mapping[str, Expression], columns: Mapping[Term, Column]) -> Vocabulary:
        """A variable is text if its column is. Without a column, as before step 1, the rules must say."""
        words = {name: set(own) for name, own in self._categories.items()}
        for term, column in columns.items():
            if column.words is not None:
                words.setdefault(term.name, set()).update(column.words)
        given = {term.name for term in columns}
        for name, word in (pair for rule in rules.values() for pair in _compared_words(rule)):
            if name not in given:
                words.setdefault(name, set()).add(word)
        categories = {name: tuple(sorted(own)) for name, own in words.items()}
        categories |= {name: own for name, own in self._labels.items() if name in words and words[name] <= set(own)}
        return Vocabulary.inferred([Mechanism(Term(action), rule) for action, rule in rules.items()], given=categories)


def _placed(parts: list[tuple[Array, Array]], size: int) -> Array:
    """Actions for some rows each, as one array. The other rows have None, or among numbers NaN."""
    rows, actions = map(np.concatenate, zip(*parts, strict=True))
    whole = np.empty(size, actions.dtype) if len(rows) == size or actions.dtype == object else np.full(size, np.nan)
    whole[rows] = actions
    return whole


def _one(vocabulary: Vocabulary, action: str, code: float) -> Value | None:
    return None if np.isnan(code) else vocabulary.value(action, code)


def _compared_words(rule: Expression) -> Iterator[tuple[str, str]]:
    for part in operations(rule):
        if isinstance(part, Table):
            pairs = zip(terms_in(part), part.rows[0], strict=False)
            yield from ((term.name, cell) for term, cell in pairs if isinstance(cell, str))
        elif part.operator in ("==", "!="):
            for one, other in (part.operands, part.operands[::-1]):
                if isinstance(one, Term) and isinstance(other, Category):
                    yield one.name, other.text
