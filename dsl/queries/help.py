"""`help`."""

from types import NoneType
from typing import get_args

from ..results import help as results
from ..syntax import Statement
from ..syntax import help as syntax
from ..workspace import Workspace, execute
from .common import heading


@execute.register
def _help(statement: syntax.Help, _: Workspace) -> results.Help | results.Contents:
    from ..manual import look_up, pages

    if statement.words:
        return results.Help(**heading(statement), topics=tuple(look_up(statement.words)))
    usages = {page.topic.usage: _always_answers(page.statement) for page in pages() if page.statement}
    return results.Contents(
        **heading(statement),
        declarations=tuple(usage for usage, answers in usages.items() if not answers),
        queries=tuple(usage for usage, answers in usages.items() if answers),
    )


def _always_answers(kind: type[Statement]) -> bool:
    returned = execute.dispatch(kind).__annotations__["return"]
    return returned is not None and NoneType not in get_args(returned)
