"""The recordings behind babble and behind a user's own perturbations."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from grids_core.config import Own, config_error
from grids_core.corpus.listing import audio_files, list_corpus
from grids_core.corpus.probe import MAX_SOURCE_SECONDS, FileFacts, probe
from grids_core.errors import GridsError
from grids_core.manifest import Listed, Utterance
from grids_core.noises import MOST_DELAY_SECONDS
from grids_core.units import MAX_SECONDS


def noise_clips(key: str, path: Path, facts: FileFacts) -> list[Utterance]:
    path = path.absolute()
    try:
        files = audio_files(path)
        if not files:
            raise GridsError(f"{path} {'holds no audio' if path.exists() else 'does not exist'}")
        names = [file.relative_to(path).as_posix() for file in files]
        return [
            probe(Listed(name, file, speaker=f"babble {name}"), facts, MAX_SOURCE_SECONDS)
            for name, file in zip(names, files, strict=True)
        ]
    except GridsError as error:
        raise config_error(f"{key}: {error}; name a recording of noise, or a folder") from error


def own_recordings(
    index: int, own: Own, utterances: list[Utterance], facts: FileFacts
) -> list[Utterance]:
    """Clips of noise, or the processed version of each of `utterances`."""
    key = f"own_perturbations[{index}]"
    if own.audio is None:
        assert own.noise
        return noise_clips(f"{key}.noise", own.noise, facts)
    if not own.audio.exists():
        raise config_error(f"{key}.audio: {own.audio.absolute()} does not exist")
    listed = list_corpus(own.audio)
    # By id, or else by a file name that only one recording on either side has.
    by_id = {each.id: each for each in listed}
    by_name = _by_unique_name(listed)
    has_own_name = {each.id for each in _by_unique_name(list(utterances)).values()}
    paired, problems = [], []
    for utterance in utterances:
        named = by_name.get(utterance.path.stem) if utterance.id in has_own_name else None
        try:
            found = by_id.get(utterance.id) or by_name.get(utterance.id) or named
            paired.append(_processed(utterance, found, facts))
        except GridsError as error:
            problems.append(f"{key}.audio: {error}")
    if problems:
        raise config_error(*problems)
    return paired


def _by_unique_name(listed: list[Listed]) -> dict[str, Listed]:
    counts = Counter(each.path.stem for each in listed)
    return {each.path.stem: each for each in listed if counts[each.path.stem] == 1}


def _processed(clean: Utterance, found: Listed | None, facts: FileFacts) -> Utterance:
    if found is None:
        raise GridsError(f"there is no recording of {clean.id}; name its file after that id")
    processed = probe(replace(found, id=clean.id), facts, MAX_SECONDS + MOST_DELAY_SECONDS)
    if abs(processed.seconds - clean.seconds) > MOST_DELAY_SECONDS:
        raise GridsError(
            f"{found.path} lasts {processed.seconds:.2f} s and its source {clean.seconds:.2f} s; "
            f"frames are compared in pairs, so they may differ by {MOST_DELAY_SECONDS} s at most"
        )
    return processed
