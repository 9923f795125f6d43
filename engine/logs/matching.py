"""Matches a table's header to the model's variables and to the options of `load`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Final

from ..errors import Error, Place, closest
from ..model.expressions import terms_in
from ..model.template import Template
from ..model.terms import Step, Term, quoted
from .disguises import bounding_pair, not_steps, other_layout
from .layout import Layout, Timing, folded
from .options import ColumnRole, Hint, LoadOptions

MAX_STEPS_WITHOUT_COLUMN: Final = 1_000

_USUAL: Final[dict[ColumnRole, tuple[str, ...]]] = {"id": ("id", "episode"), "time": ("t", "time", "step")}
_KINDS_OF: Final[dict[ColumnRole, ColumnRole]] = {
    "order": "time",
    "begin": "time",
    "duration": "end",
    "sampling": "weight",
}
_STEP_SUFFIX: Final = re.compile(r"(?:[_. ]t?)?(\d{1,5})|\[(\d{1,5})\]")
_YEARS: Final = range(1800, 2200)


def expected_names(template: Template, options: LoadOptions) -> set[str]:
    """The names, folded, by which a header can be told from the lines around it."""
    usual = (name for names in _USUAL.values() for name in names)
    return {*map(folded, template.names), *(folded(hint.column.name) for hint in options.hints), *usual}


def match_columns(header: Sequence[str], template: Template, options: LoadOptions) -> Layout:
    layout = _Matcher(header, template, options).layout()
    _check_options(layout, template)
    return layout


def _check_options(layout: Layout, template: Template) -> None:
    options = layout.options
    for term in options.carry:
        if term.name not in template.numbers and term.name not in layout.added:
            template.variable(term)
        if term.name not in layout.series or any(term.offsets()) or (term.index and not term.moves):
            fix = "write the name of a logged variable that changes over time"
            raise Error(f"`{term}` cannot be carried forward", term.place, fix)
    if (options.from_ and options.from_each) or (options.split and options.split_at_gaps):
        raise Error(
            f"`{'from' if options.from_ and options.from_each else 'split'}` is given twice", help="keep one of them"
        )
    if options.origin and (layout.time is None or layout.allows_gaps):
        raise Error("`origin` needs times that rise by one amount", help="name their column with `time COLUMN`")
    if options.format and layout.time is None:
        raise Error("`format` says how times are spelt, and there are none", help="name their column: `time COLUMN`")
    if options.split_at_gaps and (layout.time is None or layout.allows_gaps):
        raise Error("`split at gaps` needs times in which a gap shows", help="name their column with `time COLUMN`")
    is_recut = options.origin or options.start or options.split or options.split_at_gaps or layout.timing != "steps"
    if layout.is_long and is_recut:
        for name in (name for name, steps in layout.series.items() if steps.keys() != {None}):
            fix = f"write `{quoted(name)} = COLUMN`"
            raise Error(f"with these options, `{quoted(name)}` takes one column for all steps", help=fix)
    logged = {step for steps in layout.series.values() for step in steps}
    if layout.steps_in_a_row - len(logged) > MAX_STEPS_WITHOUT_COLUMN:
        last = next(
            titles[layout.steps_in_a_row] for titles in layout.titles.values() if layout.steps_in_a_row in titles
        )
        raise Error(
            f"column `{last}` would hold step {layout.steps_in_a_row:,}, "
            f"and more than {MAX_STEPS_WITHOUT_COLUMN:,} steps before it have no column",
            help="say which column holds each step: `A[1] = COLUMN, A[2] = COLUMN`",
        )


class _Matcher:
    def __init__(self, header: Sequence[str], template: Template, options: LoadOptions) -> None:
        self.header = [unicodedata.normalize("NFC", name).strip() for name in header]
        self.template = template
        self.options = options
        self._alike: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(self.header):
            self._alike[folded(name)].append(position)
        self.roles: dict[ColumnRole, int] = {}
        self.cluster: int | None = None
        self.verbatim: set[int] = set()
        self.skipped: set[int] = set()
        self._given = {hint.holds for hint in options.hints}
        self.written: dict[str, dict[Step | None, int]] = defaultdict(dict)
        for hint in options.hints:
            self._take(hint)
        self._taken = {*self.roles.values(), *(c for steps in self.written.values() for c in steps.values())}
        self._taken |= {position for position, name in enumerate(self.header) if name in template.numbers}
        for name, columns in self._alike.items() if self.skipped else ():
            self._alike[name] = [column for column in columns if column not in self.skipped]

    def layout(self) -> Layout:
        template = self.template
        for role, names in _USUAL.items():
            if role == "time" and ("end" in self.roles or self._has_actions_side_by_side()):
                continue  # Such a column holds something else, such as the time of an event.
            usual = (self._find(name) for name in names if name not in template.numbers)
            if role not in self.roles and (column := next((c for c in usual if c is not None), None)) is not None:
                self.roles[role] = column
                self._taken.add(column)
        timing = self._timing()
        observed = [name for number, name in enumerate(template.names) if number not in template.latents]
        found = {name: steps for name in observed if (steps := self._columns(name))}
        added = self._spare(found) if self.options.all else {}
        for name in template.action_names or ([] if found or added else observed[:1]):
            if name not in found:
                fix = f"say which one does: `{quoted(name)} = COLUMN`. {self._listing()}"
                raise Error(f"no column holds `{quoted(name)}`", help=fix)
        indexed = {name: steps for name, steps in found.items() if template.is_indexed(template.numbers[name])}
        found |= {name: {None: column} for name, column in added.items()}
        indexed |= {name: found[name] for name in added if self._is_long}
        if not found:
            raise Error("no column is left to be a variable", help=self._listing())
        return Layout(
            header=self.header,
            options=self.options,
            is_long=self._is_long,
            timing=timing,
            id=self.roles.get("id"),
            time=self.roles.get("time"),
            end=self.roles.get("end"),
            allows_gaps="order" in self._given,
            weight=self.roles.get("weight"),
            is_survey="sampling" in self._given,
            cluster=self.cluster,
            verbatim=frozenset(self.verbatim),
            baseline={name: steps[None] for name, steps in found.items() if name not in indexed},
            series=self._long(indexed) if self._is_long else self._wide(self._from_one(self._from_years(indexed))),
            flags={term.name: self._named(term.name, term.place) for term in self._read() if term.name not in found},
            added=tuple(added),
        )

    def _spare(self, found: dict[str, dict[Step | None, int]]) -> dict[str, int]:
        """The columns that have no other job, by the names that they get as variables."""
        spare = {name: steps[None] for name, steps in self.written.items() if name not in self.template.numbers}
        flags = terms_in(self.options.split) if self.options.split else ()
        busy = {*self.roles.values(), self.cluster, *self.skipped, *(self._named(t.name, t.place) for t in flags)}
        busy |= {*spare.values(), *(column for steps in found.values() for column in steps.values())}
        for column, name in enumerate(self.header):
            if name and column not in busy and name not in self.template.numbers:
                if name in spare or name in self.template.model.params:
                    owner = "another column" if name in spare else "a param"
                    fix = f"rename it, or leave it out: `skip {quoted(name)}`"
                    raise Error(f"column {column + 1} cannot be a variable: {owner} is `{quoted(name)}` too", help=fix)
                spare[name] = column
        return spare

    @property
    def _is_long(self) -> bool:
        return "time" in self.roles or "end" in self.roles or self.options.split is not None

    def _timing(self) -> Timing:
        given, time = self._given, self.roles.get("time")
        if ("begin" in given) != ("end" in given) or ("duration" in given and time is not None):
            fix = "write `duration COLUMN` alone, or `begin COLUMN, end COLUMN`"
            raise Error("these options do not say when each row begins and ends", help=fix)
        if "end" in self.roles:
            return "duration" if "duration" in given else "spells"
        if (
            time is not None
            and (pair := bounding_pair([self.header[time], *self._free()]))
            and self.header[time] in pair
        ):
            raise not_steps(pair, self.header[time])
        if self.options.every and (time is None or "order" in given):
            fix = "name their column with `time COLUMN`, `duration COLUMN`, or `begin COLUMN, end COLUMN`"
            raise Error("`every` cuts time into steps, and there are no times", help=fix)
        return "visits" if self.options.every else "steps"

    def _free(self) -> list[str]:
        """The titles of the columns that nothing has asked for by name."""
        return [title for c, title in enumerate(self.header) if c not in self._taken and c not in self.skipped]

    def _read(self) -> Iterator[Term]:
        """What `split`, `from` and `keep` read."""
        for condition in (self.options.split, self.options.start, self.options.keep):
            for term in terms_in(condition) if condition else ():
                if term.index and (not term.moves or any(term.offsets())):
                    raise Error("this condition reads one row at a time", term.place, f"write `{quoted(term.name)}`")
                yield term

    def _named(self, name: str, place: Place | None) -> int:
        column = self._find(name, place, among_all=True)
        if column is None:
            guess = closest(name, self.header)
            fix = f"did you mean `{quoted(guess)}`?" if guess else self._listing()
            raise Error(f"there is no column `{quoted(name)}`", place, fix)
        return column

    def _has_actions_side_by_side(self) -> bool:
        names = [self.template.names[action] for action in self.template.actions if self.template.is_indexed(action)]
        return bool(names) and not any(None in self.written.get(n, ()) or self._find(n) is not None for n in names)

    def _take(self, hint: Hint) -> None:
        holds = hint.holds
        name = hint.column.name
        place = hint.column.place
        if holds == "skip" and (twins := [c for c, title in enumerate(self.header) if title == name]):
            self.skipped.update(twins)
            return
        column = self._named(name, place)
        if holds == "skip":
            self.skipped.add(column)
        elif holds == "text":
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
            if holds.index or not (holds.name in self.template.numbers or self.options.all):
                self.template.variable(holds)
            if holds.name in self.template.numbers:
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
        is_wide = not self._is_long and self.template.is_indexed(self.template.numbers[name])
        if None in written or (is_wide and written):
            return written
        if is_wide and (numbered := dict(self._numbered(name))):
            return numbered
        plain = self._find(name)
        return written if plain is None else {None: plain, **written}

    def _numbered(self, name: str) -> Iterator[tuple[Step | None, int]]:
        """Columns such as `L1`, `L_2`, `L_t3` and `L[4]`."""
        stem = folded(name)
        seen = set()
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

    def _from_years(self, indexed: dict[str, dict[Step | None, int]]) -> dict[str, dict[Step | None, int]]:
        """Columns may be named by evenly spaced years. The first year of any variable is then step 1."""
        dated = {
            name: {step.offset: column for step, column in steps.items() if step}
            for name, steps in indexed.items()
            if name not in self.written and all(step and step.offset in _YEARS for step in steps)
        }
        columns = {year: (name, column) for name, steps in dated.items() for year, column in steps.items()}
        years = sorted(columns)
        for before, year in pairwise(years):
            if year - before != years[1] - years[0]:
                raise self._unclear(*columns[year])
        return indexed | {
            name: {Step("", years.index(year) + 1): column for year, column in steps.items()}
            for name, steps in dated.items()
        }

    def _from_one(self, indexed: dict[str, dict[Step | None, int]]) -> dict[str, dict[Step | None, int]]:
        """Columns may count from 0, if those of every variable do and the graph gives no step a number of its own."""
        template = self.template
        zero = Step("", 0)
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
        advice = other_layout(self._free())

        def only_step(name: str) -> int:
            number = template.numbers[name]
            if number in template.numbered:
                steps = {step for index in template.numbered[number] for step in index.at(0, horizon)}
                if len(steps) == 1:
                    return steps.pop()
            elif horizon == 1 and not template.extent.lag and (template.model.horizon or not advice):
                return 1
            raise Error(
                f"there is no `time` column to say which step column `{self.header[indexed[name][None]]}` holds",
                help=f"{advice}; " * bool(advice) + "if each row is a step, add `id COLUMN, time COLUMN`; "
                f"if it is an episode, write `{quoted(name)}[1] = COLUMN`. {self._listing()}",
            )

        return {
            name: {max(1, step.at(0, horizon)) if step else only_step(name): c for step, c in steps.items()}
            for name, steps in indexed.items()
        }

    def _listing(self) -> str:
        more = f" and {len(self.header) - 20} more" if len(self.header) > 20 else ""
        return f"The columns are {', '.join(quoted(name[:60]) for name in self.header[:20])}{more}"
