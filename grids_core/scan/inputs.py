"""The recordings behind the paths that a user names."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from grids_core.audio import declared_seconds
from grids_core.corpus.listing import list_corpus
from grids_core.corpus.tabular import is_manifest
from grids_core.errors import GridsError
from grids_core.manifest import Listed

TIMED_FILES = 200  # up to this many, their headers are read to show the time left


def recordings(paths: Iterable[Path]) -> list[Listed]:
    """Files, folders and manifests. What cannot be listed stays as one entry with its problem."""
    found = []
    for path in paths:
        try:
            if not path.is_dir() and not (path.is_file() and is_manifest(path)):
                found.append(Listed(path.stem, path))
                continue
            start = path if path.is_dir() else path.parent
            found += [_as_named(each, start) for each in list_corpus(path, with_texts=False)]
        except (GridsError, OSError) as error:
            found.append(Listed(path.name, path, problem=str(error)))
    return found


def _as_named(listed: Listed, start: Path) -> Listed:
    """With its path beginning as the user's did."""
    if not listed.path.is_relative_to(start.absolute()):
        return listed
    return replace(listed, path=start / listed.path.relative_to(start.absolute()))


def progress_bar(listed: list[Listed]) -> tqdm:
    """In seconds of audio."""
    total = None
    if len(listed) <= TIMED_FILES and not any(each.span for each in listed):
        total = sum(declared_seconds(each.path) or 0 for each in listed)
    return tqdm(
        total=total, unit=" s of audio", unit_scale=True, delay=3, mininterval=2, leave=False
    )
