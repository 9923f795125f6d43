"""`help`."""

from ..results import help as results
from ..syntax import help as syntax
from ..workspace import Workspace, execute, is_query
from .common import heading


@execute.register
def _help(statement: syntax.Help, _: Workspace) -> results.Help | results.Contents:
    from ..text.manual import look_up, pages

    if statement.words:
        return results.Help(**heading(statement), topics=tuple(look_up(statement.words)))
    usages = {page.topic.usage: is_query(page.statement) for page in pages() if page.statement}
    return results.Contents(
        **heading(statement),
        declarations=tuple(usage for usage, answers in usages.items() if not answers),
        queries=tuple(usage for usage, answers in usages.items() if answers),
    )
