"""What `help` knows, read from the docstrings of the statements."""

import inspect
import re
from collections.abc import Iterator, Sequence
from functools import cache
from textwrap import dedent
from typing import NamedTuple

from ...engine.errors import Error, closest
from ...engine.model.expressions import DRAWS, FUNCTIONS
from ...engine.model.terms import Term
from ..results.help import Topic
from ..syntax import Statement


class Page(NamedTuple):
    topic: Topic
    statement: type[Statement] | None
    title: str
    """The word that asks for it: the keyword that opens the statement, if it has one."""
    names: frozenset[str]
    """Other words that ask for it."""


@cache
def pages() -> tuple[Page, ...]:
    # A dataclass with slots replaces the class that it decorates, which may linger: the later one wins.
    kinds = {(kind.__module__, kind.__name__): kind for kind in _subclasses(Statement)}
    return (*map(_page, kinds.values()), _expressions())


def look_up(asked: Sequence[Term]) -> list[Topic]:
    """The pages that the first word asks for. Later words narrow them down, where they can."""
    first, *rest = asked
    found = _matches(first.name, pages()) or _matches(first.name.removesuffix("s"), pages())
    if not found:
        guess = closest(first.name, (page.title for page in pages()))
        fix = f"did you mean `help {guess}`?" if guess else "`help` lists the statements"
        raise Error(f"there is no help on `{first.name}`", first.place, fix)
    for word in rest:
        found = _matches(word.name, found) or found
    return [page.topic for page in found]


def _matches(word: str, among: Sequence[Page]) -> list[Page]:
    return (
        [page for page in among if word == page.title]
        or [page for page in among if word in page.names]
        or [page for page in among if word in _words_in(page.topic.description)]
    )


def _subclasses(kind: type[Statement]) -> Iterator[type[Statement]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _page(kind: type[Statement]) -> Page:
    usage, _, rest = inspect.cleandoc(kind.__doc__ or "").partition("\n\n")
    description, _, example = rest.partition("Example:\n")
    topic = Topic(usage=usage, description=_unwrapped(description), example=dedent(example))
    nouns = [noun.lower() for noun in re.findall("[A-Z][a-z]*", kind.__name__)]
    keyword = re.match(r"[a-z]+\b", usage)
    title = keyword[0] if keyword else nouns[-1]
    return Page(topic, kind, title, frozenset(nouns) | _words_in(usage))


def _expressions() -> Page:
    calls = {name: f"{name}({', '.join(arguments)})" for name, arguments in FUNCTIONS.items()}
    description = [
        "Rewards, mechanisms and policies are written with numbers, 'categories', params, variables, `t`, `+ - * / ^`, "
        "comparisons, and `and or not`, which give 0 or 1.",
        f"Functions: {', '.join(call for name, call in calls.items() if name not in DRAWS)}.",
        f"Independent random draws: {', '.join(calls[name] for name in DRAWS)}.",
    ]
    example = "A[t] ~ choice(0..2)\nY[t] ~ if(A[t-1] > 0, poisson(3), 0)\nreward min(Y[t], 4) - 0.5 * A[t-1]"
    topic = Topic(usage="EXPRESSION", description="\n".join(description), example=example)
    return Page(topic, None, "expressions", frozenset({"expression", "function", *FUNCTIONS}))


def _unwrapped(text: str) -> str:
    """One line for each sentence that starts a line, so that the reader's own width decides the other breaks."""
    return re.sub(r"(?<![.:\n])\n(?![\n ])", " ", text.strip())


def _words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))
