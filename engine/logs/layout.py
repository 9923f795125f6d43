"""Which column of a table holds which variable."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple

from ..errors import Error, Place, closest
from ..model.template import Template
from ..model.terms import Step, Term, quoted

Role = Literal["id", "time", "order", "weight", "sampling", "cluster", "text"]

_USUAL: Final[dict[Role, tuple[str, ...]]] = {"id": ("id", "episode"), "time": ("t", "time", "step")}
_KINDS_OF: Final[dict[Role, Role]] = {"order": "time", "sampling": "weight"}
_STEP_SUFFIX: Final = re.compile(r"(?:[_. ]t?)?(\d{1,5})|\[(\d{1,5})\]")


class Column(NamedTuple):
    name: str
    place: Place | None = None


class Hint(NamedTuple):
    """What the user says of one column: its role, or the variable that it holds."""

    holds: Role | Term
    column: Column


@dataclass(frozen=True)
class Layout:
    """Columns are given by their position in `header`. With no `time`, each row is a whole episode."""

    header: Sequence[str]
    id: int | None
    time: int | None
    allows_gaps: bool
    weight: int | None
    is_survey: bool
    """Whether the weights are sampling weights even if they are whole numbers."""
    cluster: int | None
    verbatim: frozenset[int]
    baseline: dict[str, int]
    """The unindexed variables."""
    series: dict[str, dict[int | None, int]]
    """For each indexed variable, the column of each step. Under None is the column that has a row for every step."""

    def columns_of(self, name: str) -> list[int]:
        return [self.baseline[name]] if name in self.baseline else list(self.series[name].values())

    @property
    def names(self) -> list[str]:
        return [*self.baseline, *self.series]

    @property
    def used(self) -> list[int]:
        roles = {column for column in (self.id, self.time, self.weight, self.cluster) if column is not None}
        return sorted(roles.union(*map(self.columns_of, self.names)))


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def expected_names(template: Template, hints: Iterable[Hint]) -> set[str]:
    """The names, folded, by which a header can be told from the lines around it."""
    usual = (name for names in _USUAL.values() for name in names)
    return {*map(folded, template.names), *(folded(hint.column.name) for hint in hints), *usual}


def match_columns(header: Sequence[str], template: Template, hints: Sequence[Hint]) -> Layout:
    return _Matcher(header, template, hints).layout()


class _Matcher:
    def __init__(self, header: Sequence[str], template: Template, hints: Sequence[Hint]) -> None:
        self.header, self.template = [unicodedata.normalize("NFC", name).strip() for name in header], template
        self._alike: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(self.header):
            self._alike[folded(name)].append(position)
        self.roles: dict[Role, int] = {}
        self.cluster: int | None = None
        self.verbatim: set[int] = set()
        self.written: dict[str, dict[Step | None, int]] = defaultdict(dict)
        for hint in hints:
            self._take(hint)
        self.allows_gaps = any(hint.holds == "order" for hint in hints)
        self.is_survey = any(hint.holds == "sampling" for hint in hints)
        self._taken = {*self.roles.values(), *(c for steps in self.written.values() for c in steps.values())}
        self._taken |= {position for position, name in enumerate(self.header) if name in template.numbers}

    def layout(self) -> Layout:
        template = self.template
        for role, names in _USUAL.items():
            if role == "time" and self._has_actions_side_by_side():
                continue  # Such a column holds something else, such as the time of an event.
            usual = (self._find(name) for name in names if name not in template.numbers)
            if role not in self.roles and (column := next((c for c in usual if c is not None), None)) is not None:
                self.roles[role] = column
                self._taken.add(column)
        observed = [name for number, name in enumerate(template.names) if number not in template.latents]
        found = {name: steps for name in observed if (steps := self._columns(name))}
        for name in [template.names[action] for action in template.actions] or ([] if found else observed[:1]):
            if name not in found:
                fix = f"say which one does: `{quoted(name)} = COLUMN`. {self._listing()}"
                raise Error(f"no column holds `{quoted(name)}`", help=fix)
        indexed = {name: steps for name, steps in found.items() if template.is_indexed(template.numbers[name])}
        return Layout(
            self.header,
            self.roles.get("id"),
            self.roles.get("time"),
            self.allows_gaps,
            self.roles.get("weight"),
            self.is_survey,
            self.cluster,
            frozenset(self.verbatim),
            {name: steps[None] for name, steps in found.items() if name not in indexed},
            self._long(indexed) if "time" in self.roles else self._wide(self._from_one(indexed)),
        )

    def _has_actions_side_by_side(self) -> bool:
        names = [self.template.names[action] for action in self.template.actions if self.template.is_indexed(action)]
        return bool(names) and not any(None in self.written.get(n, ()) or self._find(n) is not None for n in names)

    def _take(self, hint: Hint) -> None:
        holds, (name, place) = hint
        column = self._find(name, place, among_all=True)
        if column is None:
            guess = closest(name, self.header)
            fix = f"did you mean `{quoted(guess)}`?" if guess else self._listing()
            raise Error(f"there is no column `{quoted(name)}`", place, fix)
        if holds == "text":
            self.verbatim.add(column)
        elif holds == "cluster":  # Its column may have another role too.
            if self.cluster is not None:
                raise Error(f"`cluster {quoted(name)}` clashes with an earlier option", place, "keep one of them")
            self.cluster = column
        elif isinstance(holds, str):
            role = _KINDS_OF.get(holds, holds)
            if role in self.roles or column in self.roles.values():
                raise Error(f"`{holds} {quoted(name)}` clashes with an earlier option", place, "keep one of them")
            self.roles[role] = column
        else:
            if holds.index or holds.name not in self.template.numbers:
                self.template.variable(holds)
            self.template.require_observed(holds, "in the logs")
            if any(holds.offsets()):
                fix = f"write `{quoted(holds.name)} = {quoted(name)}`: an episode's k-th row holds step k"
                raise Error("a column cannot be shifted in time", holds.place, fix)
            step = holds.index.first if holds.index and not holds.moves else None
            if self.written[holds.name].setdefault(step, column) != column:
                raise Error(f"`{holds}` is given two columns", holds.place, "keep one of them")

    def _find(self, name: str, place: Place | None = None, among_all: bool = False) -> int | None:
        """The column of this very name, or else the free one that differs from it only in letter case."""
        alike = self._alike.get(folded(name), [])
        found = [c for c in alike if self.header[c] == name] or [c for c in alike if among_all or c not in self._taken]
        if len(found) > 1:
            twins = " and ".join(f"{c + 1} (`{self.header[c]}`)" for c in found)
            raise Error(f"`{quoted(name)}` could be any of the columns {twins}", place, "rename all but one")
        return found[0] if found else None

    def _columns(self, name: str) -> dict[Step | None, int]:
        written = self.written.get(name, {})
        is_wide = "time" not in self.roles and self.template.is_indexed(self.template.numbers[name])
        if None in written or (is_wide and written):
            return written
        if is_wide and (numbered := dict(self._numbered(name))):
            return numbered
        plain = self._find(name)
        return written if plain is None else {None: plain, **written}

    def _numbered(self, name: str) -> Iterator[tuple[Step | None, int]]:
        """Columns such as `L1`, `L_2`, `L_t3` and `L[4]`."""
        stem, seen = folded(name), set()
        for title, columns in self._alike.items():
            if title.startswith(stem) and (suffix := _STEP_SUFFIX.fullmatch(title, len(stem))):
                spelt = [c for c in columns if self.header[c].startswith(name)] or columns
                for column in (c for c in spelt if c not in self._taken):
                    step = int(suffix[1] or suffix[2])
                    if step in seen or self._find(name) is not None:
                        raise self._unclear(name, column)
                    seen.add(step)
                    yield Step("", step), column

    def _unclear(self, name: str, column: int) -> Error:
        return Error(
            f"it is not clear which step of `{quoted(name)}` column `{self.header[column]}` holds",
            help=f"steps start at 1; say each one: `{quoted(name)}[1] = COLUMN, ...`",
        )

    def _from_one(self, indexed: dict[str, dict[Step | None, int]]) -> dict[str, dict[Step | None, int]]:
        """Columns may count from 0, if those of every variable do and the graph gives no step a number of its own."""
        template, zero = self.template, Step("", 0)
        counted = {name: steps for name, steps in indexed.items() if None not in steps and name not in self.written}
        if not (first := next((name for name, steps in counted.items() if zero in steps), None)):
            return indexed
        if any(
            zero not in steps or template.numbers[name] in template.numbered for name, steps in counted.items()
        ) or any(step and not step.anchor for steps in self.written.values() for step in steps):
            raise self._unclear(first, counted[first][zero])
        return indexed | {
            name: {Step("", step.offset + 1): column for step, column in steps.items() if step}
            for name, steps in counted.items()
        }

    def _long(self, indexed: dict[str, dict[Step | None, int]]) -> dict[str, dict[int | None, int]]:
        series: dict[str, dict[int | None, int]] = {}
        for name, steps in indexed.items():
            if any(step and step.anchor for step in steps) and len(steps) > 1 + (None in steps):
                raise Error(f"in long logs `{quoted(name)}` takes one column", help=f"write `{quoted(name)} = COLUMN`")
            series[name] = {step.offset if step and not step.anchor else None: c for step, c in steps.items()}
        return series

    def _wide(self, indexed: dict[str, dict[Step | None, int]]) -> dict[str, dict[int | None, int]]:
        template = self.template
        actions = (indexed.get(template.names[action], {}) for action in template.actions)
        logged = max((step.offset for steps in actions for step in steps if step and not step.anchor), default=1)
        horizon = template.horizon or logged

        def only_step(name: str) -> int:
            number = template.numbers[name]
            if number in template.numbered:
                steps = {step for index in template.numbered[number] for step in index.at(0, horizon)}
                if len(steps) == 1:
                    return steps.pop()
            elif horizon == 1 and not template.extent.lag:
                return 1
            raise Error(
                f"there is no `time` column to say which step column `{self.header[indexed[name][None]]}` holds",
                help="if each row is a step, add `id COLUMN, time COLUMN`; "
                f"if it is an episode, write `{quoted(name)}[1] = COLUMN`. {self._listing()}",
            )

        return {
            name: {max(1, step.at(0, horizon)) if step else only_step(name): c for step, c in steps.items()}
            for name, steps in indexed.items()
        }

    def _listing(self) -> str:
        more = f" and {len(self.header) - 20} more" if len(self.header) > 20 else ""
        return f"The columns are {', '.join(quoted(name[:60]) for name in self.header[:20])}{more}"
