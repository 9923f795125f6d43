"""`load`, `terminal` and `censored`."""

from math import inf
from typing import Any, NamedTuple, cast

from lark import Token

from ...engine.errors import Error
from ...engine.logs.options import Column, ColumnRole, Every, Hint, LoadOptions
from ...engine.model.endings import Ending, Kind
from ...engine.model.expressions import Expression, Time, refuse_draws, substitute
from ...engine.model.terms import Term
from .base import Statement, here, rule, span_of
from .terms import name_of, single, unquoted


class Load(Statement):
    """load "logs.csv" id COLUMN, time COLUMN, weight COLUMN, L = COLUMN, A[2] = COLUMN

    Reads logs from CSV, Parquet, workbooks and more; the path may hold `*`. Columns are matched to variables by
    name, and all that follows the path is optional. With a time column, an episode's k-th time holds `V[k]`. Without
    one, each row is an episode. `order COLUMN` makes each row one step whenever it falls, so that totals are by
    the visit and not by time. `text COLUMN` reads categories exactly as they are written.
    A whole `weight` counts identical episodes, if they could be; for survey weights write `sampling COLUMN`.
    `cluster COLUMN` names the independent units, such as sites, where one holds several episodes.

    `duration COLUMN` reads one row a person, and `begin COLUMN, end COLUMN` reads start-stop rows. `every 30` or
    `every 4 weeks` is the length of a step for those, and for visits at uneven times. `split at gaps` starts a new
    episode after each gap. `from each eligible == 1` starts one at every such row, and `keep age >= 18` keeps those
    whose first row meets it.

    `all` makes a variable of every column that has no other job, with no index if it never changes within an episode.
    `skip COLUMN` leaves one out.

    `split done == 1` ends an episode at each such row, and `from eligible == 1` starts it at its first such row.
    `origin 1` is the time of step 1 for all, so that episodes may enter late. `carry L` fills a blank with the last
    value seen. `format '%d.%m'`, `decimal ','`, `encoding 'cp1252'` and `sheet 'visits'` say how the file was saved.

    Example:
        dose[t] ~ choice(0, 5); score[t] ~ normal(dose[t], 1)
        action dose; horizon 4
        simulate 20 episodes to "visits.csv"
        load "visits.csv" id id, time time, dose = dose
    """

    path: str
    options: LoadOptions


class _Setting(NamedTuple):
    keyword: Token
    value: Expression | Every | str | bool


@rule
def load(path: Token, *options: Hint | Term | _Setting) -> Load:
    settings: dict[str, Any] = {}
    for keyword, value in (option for option in options if isinstance(option, _Setting)):
        word, *others = keyword.lower().split()
        if any(field.partition("_")[0] == word for field in settings):
            raise Error(f"`{word}` is given twice", span_of(keyword), "keep one of them")
        settings["_".join([word, *others]) + "_" * (keyword.lower() == "from")] = value
    hints = tuple(option for option in options if isinstance(option, Hint))
    carried = tuple(option for option in options if isinstance(option, Term))
    return Load(here(), unquoted(path), LoadOptions(hints, carried, **settings))


@rule
def switch(keyword: Token) -> _Setting:
    return _Setting(keyword, True)


@rule
def every(keyword: Token, number: Token, unit: Token | None = None) -> _Setting:
    if not 0 < (length := float(number)) < inf:
        raise Error("the length of a step must be above 0, and finite", span_of(number), "write, say, `every 30`")
    singular = unit.lower().removesuffix("s") if unit else None
    return _Setting(keyword, Every(int(length) if length.is_integer() else length, singular))


@rule
def carry(variable: Term) -> Term:
    return variable


@rule
def row_condition(keyword: Token, condition: Expression) -> _Setting:
    """A bare `t` is the table's column of that name, since steps are not yet counted."""
    refuse_draws(condition, f"`{keyword}`")
    column = Term("t", place=span_of(keyword))
    return _Setting(keyword, substitute(condition, lambda leaf: column if isinstance(leaf, Time) else leaf))


@rule
def origin(keyword: Token, *time: Token) -> _Setting:
    return _Setting(keyword, "".join(time).replace("_", "") if time[-1].type == "NUMBER" else unquoted(time[0]))


@rule
def spelling(keyword: Token, text: Token) -> _Setting:
    return _Setting(keyword, unquoted(text))


@rule
def column_role(role: Token, column: Token) -> Hint:
    return Hint(cast(ColumnRole, role.lower()), Column(name_of(column), span_of(column)))


@rule
def column_match(variable: Term, column: Token) -> Hint:
    return Hint(single(variable, "a column holds one step or all of them"), Column(name_of(column), span_of(column)))


class DeclareEnding(Statement):
    """terminal CONDITION, censored CONDITION

    Says why episodes end early. A terminal episode is over, and earns nothing more. A censored one goes on unseen.
    Conditions add up. In place of one, `at end` speaks of every other episode whose rows stop before the horizon.

    Example:
        A[t] -> Y[t]
        terminal Y[t] == 1
        censored at end
    """

    ending: Ending


@rule
def ending(keyword: Token, condition: Expression | None = None) -> DeclareEnding:
    if condition:
        refuse_draws(condition, "an ending")
    return DeclareEnding(here(), Ending(cast(Kind, keyword.lower()), condition))


class ClearEndings(Statement):
    """terminal none, censored none

    Takes back all that was declared about this kind of ending.

    Example:
        A[t] -> Y[t]
        terminal Y[t] == 1
        terminal none
    """

    ending_kind: Kind


@rule
def no_ending(keyword: Token) -> ClearEndings:
    return ClearEndings(here(), cast(Kind, keyword.lower()))
