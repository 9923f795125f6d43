"""What `export` and `draw` wrote."""

from collections.abc import Iterator

from ...dsl.results import exchange as results
from .base import Paint, lines
from .graphs import size


@lines.register
def _written(result: results.Written, paint: Paint) -> Iterator[str]:
    yield f"wrote {result.path}: {size(result.vertex_count, result.edge_count, result.horizon)}"
    if isinstance(result, results.Drawing) and result.highlighted:
        yield f"witness: {' '.join(result.highlighted)}"
