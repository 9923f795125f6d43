"""`cg fmt`: which files, and how they are replaced."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..dsl.files import replacing
from ..dsl.text.formatting import formatted
from ..dsl.text.source import Source
from .terminal import emit, write


def scripts(arguments: Iterable[str]) -> Iterator[Path | None]:
    """None is standard input. Hidden folders, such as `.venv`, hold other people's files."""
    for argument in arguments:
        path = Path(argument)
        if path.is_dir():
            found = (file for file in sorted(path.rglob("*.cg")) if file.is_file())
            yield from (file for file in found if not any(p.startswith(".") for p in file.relative_to(path).parts))
        else:
            yield None if argument == "-" else path


def reformat(source: Source, only_check: bool) -> bool:
    """Whether the script's layout differed."""
    text = formatted(source)
    differs = text != source.text
    if only_check:
        if differs:
            write(f"would reformat {source.name}", sys.stderr)
    elif source.path is None:
        emit(text.encode(), sys.stdout)
    elif differs:
        with replacing(source.path) as scratch:
            scratch.write_text(text, encoding="utf-8")
        write(f"reformatted {source.name}", sys.stderr)
    return differs
