"""What a corpus path holds: a manifest, a Kaldi data folder, or a tree of audio."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from grids_core.audio import AUDIO_SUFFIXES
from grids_core.corpus.kaldi import list_kaldi
from grids_core.corpus.tabular import list_manifest
from grids_core.corpus.textfiles import read_keyed_lines, read_text
from grids_core.errors import GridsError
from grids_core.manifest import Listed

FOLDER_MANIFESTS = ("metadata.csv", "metadata.jsonl", "validated.tsv")  # Hugging Face, Common Voice


def list_corpus(path: Path, *, with_texts: bool = True) -> list[Listed]:
    """By id. A folder's transcripts are read only `with_texts`."""
    path = path.absolute()
    if path.is_file():
        listed = list_manifest(path)
    elif (path / "wav.scp").is_file():
        listed = list_kaldi(path)
    elif manifests := [path / name for name in FOLDER_MANIFESTS if (path / name).is_file()]:
        listed = list_manifest(manifests[0])
    else:
        listed = _list_tree(path, with_texts)
    if not listed:
        raise GridsError(f"{path} holds no recordings ({' '.join(sorted(AUDIO_SUFFIXES))})")

    counts = Counter(each.id for each in listed)
    for index, each in enumerate(listed):
        if counts[each.id] > 1:
            problem = f"{each.path} needs an id of its own; another is called {each.id} too"
            listed[index] = replace(each, problem=problem)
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


def _list_tree(folder: Path, with_texts: bool) -> list[Listed]:
    """LibriSpeech's transcript lists name ids and speakers. Elsewhere the id is the path."""
    files = visible_files(folder)
    recordings = [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
    librispeech = {
        (file.parent, name): text
        for file in files
        if file.name.endswith(".trans.txt")
        for name, text in read_keyed_lines(file).items()
    }
    beside = {
        f.with_suffix(""): f for f in files if with_texts and f.suffix.lower() in (".txt", ".lab")
    }
    formats = Counter(file.with_suffix("") for file in recordings)
    listed = []
    for file in recordings:
        stem = file.with_suffix("")
        if (file.parent, file.stem) in librispeech:
            text = librispeech[file.parent, file.stem]
            listed.append(Listed(file.stem, file, text, file.stem.split("-")[0]))
            continue
        name = (stem if formats[stem] == 1 else file).relative_to(folder).as_posix()
        voxceleb = re.search(r"(?:^|/)(id\d{5})/[^/]+/[^/]+$", name)
        entry = Listed(name, file, speaker=voxceleb[1] if voxceleb else None)
        try:
            listed.append(
                replace(entry, text=read_text(beside[stem]).strip()) if stem in beside else entry
            )
        except GridsError as error:
            listed.append(replace(entry, problem=str(error)))
    return listed
