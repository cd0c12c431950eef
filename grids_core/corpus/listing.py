"""What a corpus path holds: a manifest, a Kaldi data folder, or a tree of audio."""

import os
from collections import defaultdict
from pathlib import Path

from grids_core.audio import AUDIO_SUFFIXES
from grids_core.corpus.kaldi import list_kaldi
from grids_core.corpus.tabular import list_manifest
from grids_core.corpus.textfiles import read_keyed_lines, read_text
from grids_core.errors import GridsError
from grids_core.manifest import Listed


def list_corpus(path: Path) -> list[Listed]:
    path = path.absolute()
    if path.is_file():
        listed = list_manifest(path)
    elif (path / "wav.scp").is_file():
        listed = list_kaldi(path)
    elif (path / "metadata.csv").is_file():
        listed = list_manifest(path / "metadata.csv")
    else:
        listed = _list_tree(path)
    if not listed:
        raise GridsError(f"{path} holds no recordings ({' '.join(sorted(AUDIO_SUFFIXES))})")

    paths = defaultdict(list)
    for each in listed:
        paths[each.id].append(str(each.path))
    repeated = [f"{name}: {', '.join(found)}" for name, found in paths.items() if len(found) > 1]
    if repeated:
        raise GridsError("\n  ".join(["each utterance needs an id of its own:", *repeated]))
    return sorted(listed, key=lambda each: each.id)


def audio_files(path: Path) -> list[Path]:
    """`path` if it is a file, or the recordings under it."""
    files = [path] if path.is_file() else visible_files(path)
    return [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]


def visible_files(folder: Path) -> list[Path]:
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(f for f in folders if not f.startswith("."))
        if real not in seen:
            files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        seen.add(real)
    return files


def _list_tree(folder: Path) -> list[Listed]:
    """LibriSpeech's transcript lists name ids and speakers. Elsewhere the id is the path."""
    files = visible_files(folder)
    librispeech = {
        (file.parent, name): text
        for file in files
        if file.name.endswith(".trans.txt")
        for name, text in read_keyed_lines(file).items()
    }
    beside = {
        file.with_suffix(""): file for file in files if file.suffix.lower() in (".txt", ".lab")
    }
    listed = []
    for file in files:
        if file.suffix.lower() not in AUDIO_SUFFIXES:
            continue
        stem = file.with_suffix("")
        if (file.parent, file.stem) in librispeech:
            text = librispeech[file.parent, file.stem]
            listed.append(Listed(file.stem, file, text, file.stem.split("-")[0]))
        else:
            own_text = read_text(beside[stem]).strip() if stem in beside else None
            listed.append(Listed(stem.relative_to(folder).as_posix(), file, own_text))
    return listed
