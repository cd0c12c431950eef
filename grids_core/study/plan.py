"""A study's plan: its config and inputs, checked and frozen when a run begins.

Jobs read the plan and not the config, so that edits made during a long run cannot reach it.
"""

import hashlib
import re
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from grids_core.config import ATTACKS, BENIGN, FOLDS, Config, config_error
from grids_core.corpus.listing import audio_files
from grids_core.corpus.probe import MAX_SOURCE_SECONDS, FileFacts, probe
from grids_core.corpus.selection import select_utterances
from grids_core.errors import GridsError
from grids_core.manifest import Listed, Utterance
from grids_core.seeds import digest
from grids_core.study.versions import stage_versions

PLAN_VARIABLE = "GRIDS_PLAN"  # in a job's environment: the path of the run's plan
FACTS = Path(".snakemake/grids")


class Source(BaseModel):
    """Where a checkpoint comes from."""

    name: str
    revision: str | None
    identity: str  # a folder's contents, or a hub name and revision


class Plan(BaseModel):
    config: Config
    utterances: list[Utterance]
    babble: list[Utterance]
    sources: dict[str, list[Source]]  # by model: its checkpoint, then its encoder if it has one
    versions: dict[str, str]
    on_cluster: bool = False


def make_plan(config: Config) -> Plan:
    """Raises if the study could not finish, so that no job starts in vain."""
    if not config.corpus.path.exists():
        raise config_error(
            f"corpus.path: {config.corpus.path.absolute()} does not exist; "
            "name a LibriSpeech tree, a folder of audio, a Kaldi data folder or a manifest"
        )
    versions = stage_versions()
    facts = FileFacts(FACTS / f"files-{digest(versions['audio'])}.json")
    try:
        sources, babble = _sources(config, facts), _babble_clips(config, facts)
        ctc_targets = "pgd-ctc" in config.perturbations
        utterances = select_utterances(config.corpus, config.seed, facts, ctc_targets=ctc_targets)
    finally:
        facts.save()
    if problems := _size_problems(config, utterances):
        raise config_error(*problems)
    return Plan(
        config=config, utterances=utterances, babble=babble, sources=sources, versions=versions
    )


def plan_without_corpus(config: Config) -> Plan:
    """For a dry run before the download: one stand-in utterance, and so one shard."""
    stand_in = Utterance("not downloaded", config.corpus.path, samples=16_000, digest="")
    sources = _sources(config, FileFacts(FACTS / "unsaved.json"))
    versions = stage_versions()
    return Plan(config=config, utterances=[stand_in], babble=[], sources=sources, versions=versions)


def _sources(config: Config, facts: FileFacts) -> dict[str, list[Source]]:
    found = {}
    for index, model in enumerate(config.models):
        found[model.name] = [
            _source(f"models[{index}].checkpoint", model.checkpoint, model.revision, facts)
        ]
        if model.encoder:
            found[model.name].append(
                _source(f"models[{index}].encoder", model.encoder, None, facts)
            )
    return found


def _source(key: str, name: str, revision: str | None, facts: FileFacts) -> Source:
    folder = Path(name).expanduser().absolute()
    if folder.is_dir():
        files = sorted([*folder.glob("*.json"), *folder.glob("*.safetensors")])
        if not any(file.suffix == ".safetensors" for file in files):
            raise config_error(
                f"{key}: {folder} has no .safetensors file, and pickled weights are never loaded; "
                "save the model again with `save_pretrained`"
            )
        contents = [facts.get(file, "sha256", partial(_file_digest, file)) for file in files]
        return Source(name=str(folder), revision=None, identity=digest(contents))
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise config_error(
            f"{key}: {folder} is not a folder; name one, or a hub model (owner/name)"
        )
    return Source(name=name, revision=revision, identity=digest(name, revision))


def _file_digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _babble_clips(config: Config, facts: FileFacts) -> list[Utterance]:
    if config.babble.path is None:
        return []
    path = config.babble.path.absolute()
    try:
        files = audio_files(path)
        if not files:
            raise GridsError(
                f"{path} holds no audio" if path.exists() else f"{path} does not exist"
            )
        names = [file.relative_to(path).as_posix() for file in files]
        return [
            probe(Listed(name, file, speaker=f"babble {name}"), facts, MAX_SOURCE_SECONDS)
            for name, file in zip(names, files, strict=True)
        ]
    except GridsError as error:
        advice = "name babble recordings, or null to mix the corpus's own speakers"
        raise config_error(f"babble.path: {error}; {advice}") from error


def _size_problems(config: Config, utterances: list[Utterance]) -> list[str]:
    if not utterances:
        return ["corpus: no usable utterance lies within min_seconds and max_seconds; widen them"]
    count, frames = len(utterances), sum(utterance.frames for utterance in utterances)
    chosen = set(config.perturbations) if config.snrs else set()
    detects = chosen & set(ATTACKS) and chosen & set(BENIGN)
    mixed = chosen & ({"speech"} if config.babble.path else {"speech", "babble"})
    problems = [
        f"{key}: is {k}, but the corpus has only {frames} frames; use at most {frames - 1}"
        for key, k in (("lid.k", max(config.lid.k)), ("detector.k", config.detector.k))
        if k >= frames and (detects or key == "lid.k")
    ]
    if detects and count < FOLDS:
        problems.append(
            f"corpus: the detector's {FOLDS} folds need at least {FOLDS} utterances, and there are "
            f"{count}; add recordings, or loosen max_utterances, min_seconds or max_seconds"
        )
    if mixed and len({utterance.voice for utterance in utterances}) < 2:
        problems.append(
            f"perturbations: {' and '.join(sorted(mixed))} cannot be made from one speaker; "
            "add a second speaker, or remove that perturbation"
        )
    if config.lid.queries and config.lid.queries < count:
        problems.append(
            f"lid.queries: is {config.lid.queries}, but each of the {count} utterances needs one; "
            f"use at least {count}"
        )
    return problems
