"""Loads logs, and gives them back as plain data."""

import numpy as np
import statewise

MODEL = "Sex -> L[t] -> A[t] -> Y[t], L[t+1]"


def episodes_of(session):
    """The loaded logs as plain data, with None for a blank."""
    logs, found = session.workspace.logs, {}
    for block in logs.blocks(logs.names):
        for i, episode in enumerate(block.ids.tolist()):
            found[episode] = {}
            for name, column in block.columns.items():
                cells = np.array(logs.categories[name], object)[column] if name in logs.categories else column
                cells = np.where(block.blanks.get(name, False), None, cells)
                found[episode][name] = cells[i] if cells.ndim == 1 else cells[: block.lengths[i], i].tolist()
    return found


def load(text, options="", model=MODEL, name="logs.csv"):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(text if isinstance(text, bytes) else text.encode())
    session = statewise.Session()
    (result,) = session.run(f'{model}\nload "{name}" {options}')
    return episodes_of(session), result


def load_frame(frame, model=MODEL, **options):
    session = statewise.Session()
    session.run(model)
    session.load(frame, **options)
    return episodes_of(session)
