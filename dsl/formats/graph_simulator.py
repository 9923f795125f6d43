"""The YAML format of `graph-simulator`, the simulator of Andersen and Zhao."""

from pathlib import Path

from ..workspace import Workspace


def load(path: Path, workspace: Workspace) -> None:
    raise NotImplementedError
