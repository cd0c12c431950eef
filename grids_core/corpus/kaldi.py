"""Kaldi data folders: wav.scp, and optionally text, utt2spk and segments."""

import math
import os
from pathlib import Path

from grids_core.corpus.textfiles import read_keyed_lines
from grids_core.errors import GridsError
from grids_core.manifest import Listed


def list_kaldi(folder: Path) -> list[Listed]:
    sources, texts, speakers, segments = (
        read_keyed_lines(folder / name) if (folder / name).is_file() else {}
        for name in ("wav.scp", "text", "utt2spk", "segments")
    )
    paths = {name: _recording(folder, source) for name, source in sources.items()}
    commands = {
        name: f"{folder / 'wav.scp'}: {name} is a command, and GRIDS runs none. Put the path of "
        "the audio file there instead; FLAC, MP3 and SPHERE need no conversion"
        for name, source in sources.items()
        if source.endswith("|")
    }
    if not segments:
        return [
            Listed(n, paths[n], texts.get(n), speakers.get(n), problem=commands.get(n))
            for n in paths
        ]
    listed = []
    for name, segment in segments.items():
        try:
            recording, start, end = segment.split()
            path, span = paths[recording], (float(start), math.inf if end == "-1" else float(end))
            usable = 0 <= span[0] < span[1]
        except (ValueError, KeyError):
            usable = False
        if not usable:
            raise GridsError(
                f"{folder / 'segments'}: {name} should be followed by an id from wav.scp, "
                f"a start and a later end in seconds, not {segment!r}"
            )
        listed.append(
            Listed(name, path, texts.get(name), speakers.get(name), span, commands.get(recording))
        )
    return listed


def _recording(folder: Path, source: str) -> Path:
    # Kaldi resolves paths from the recipe's folder, which is some parent of the data folder.
    places = [parent / source for parent in (folder, *folder.parents)]
    return next((place for place in places if os.path.exists(place)), places[0])  # noqa: PTH110
