"""Which of the columns that `all` makes into variables hold one value an episode."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .layout import Layout
from .rows import Rows


def with_baselines(layout: Layout, table: Iterable[Rows]) -> Layout:
    """The layout with no index on each added variable that never changes within an episode.

    One that mostly first appears on a later row keeps its index, since it was not known at the start.
    """
    constant = {name: layout.columns_of(name)[0] for name in layout.added if name in layout.series}
    constant = {name: column for name, column in constant.items() if name not in layout.carried}
    late = Counter[str]()
    for rows in table if constant else ():
        for name, column in list(constant.items()):
            cells = rows.cells[column]
            low, high = np.fmin.reduceat(cells, rows.starts), np.fmax.reduceat(cells, rows.starts)
            if (low < high).any():
                del constant[name]
            late[name] += int(np.where(np.isnan(cells[rows.starts]), 1, -1)[~np.isnan(low)].sum())
        if not constant:
            break
    found = {name: column for name, column in constant.items() if late[name] <= 0}
    series = {name: columns for name, columns in layout.series.items() if name not in found}
    return replace(layout, baseline=layout.baseline | found, series=series)
