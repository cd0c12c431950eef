"""VoxCeleb's lists of speaker-verification trials."""

from dataclasses import dataclass
from pathlib import Path

from grids_core.corpus.probe import FileFacts, probe
from grids_core.corpus.textfiles import read_text
from grids_core.errors import GridsError
from grids_core.manifest import Listed, Utterance
from grids_core.units import MAX_SECONDS


@dataclass(frozen=True)
class Trials:
    utterances: list[Utterance]
    pairs: list[tuple[int, int, bool]]  # enrolment, test, and whether they are one speaker


def read_trials(path: Path, folder: Path, facts: FileFacts) -> Trials:
    """Each line is 1 or 0, and two paths that start with their speakers' folders."""
    places: dict[str, int] = {}
    pairs = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        same, *names = line.split()
        if same not in ("0", "1") or len(names) != 2:
            raise GridsError(f"{path}, line {number}: a trial is 1 or 0, then two paths")
        first, second = (places.setdefault(name, len(places)) for name in names)
        pairs.append((first, second, same == "1"))
    if len({same for _, _, same in pairs}) < 2:
        raise GridsError(f"{path} needs trials of both kinds, 1 and 0")
    listed = (Listed(n, folder.absolute() / n, speaker=n.split("/")[0]) for n in places)
    return Trials([probe(each, facts, MAX_SECONDS) for each in listed], pairs)
