"""One shard of an attack. Each batch is saved as it ends, and no attack is ever made twice."""

from contextlib import suppress
from typing import Any

import numpy as np

from grids_core.corpus.probe import load
from grids_core.recipes import RECIPES
from grids_core.snr import realised_snr
from grids_core.stages import storage
from grids_core.stages.job import Progress, job_encoder
from grids_core.study.study import Condition, Study


def attack(study: Study, condition: Condition, shard: str) -> None:
    utterances, keys = study.shards[shard], study.utterance_keys(condition, shard)
    clean = [load(utterance) for utterance in utterances]
    _set_aside_outdated(study, condition)
    waves, runs = _saved_attacks(study, condition, keys)
    if len(waves) < len(keys):
        _attack_the_rest(study, condition, shard, clean, set(waves))
        waves, runs = _saved_attacks(study, condition, keys)

    attacked = [waves[key] for key in keys]
    storage.write_audio(
        study.audio(condition, shard),
        [utterance.id for utterance in utterances],
        keys,
        attacked,
        list(map(realised_snr, clean, attacked)),
        storage.provenance(study, runs=runs),
    )


def _attack_the_rest(
    study: Study, condition: Condition, shard: str, clean: list[np.ndarray], done: set[str]
) -> None:
    from grids_core.attacks.recogniser import attack_batch, prepare_victims  # these import torch
    from grids_core.encoders.batching import batches

    assert condition.snr is not None
    utterances, keys = study.shards[shard], study.utterance_keys(condition, shard)
    recipe, pgd = RECIPES[condition.perturbation], study.config.pgd
    ids = [each.id for each in utterances]
    texts = [study.attack_text(condition, each) for each in utterances]
    seeds = [study.seed(condition.perturbation, each) for each in utterances]
    with job_encoder(study, condition.model) as encoder:
        victims = prepare_victims(encoder, recipe.loss, ids, clean, texts, seeds)
        made = storage.provenance(study, runs=[encoder.describe(encoder.attack_precision)])
        # Cut from the whole shard, so that a resumed job has the batches of an undisturbed one.
        whole = batches(list(map(len, clean)), encoder.batch_seconds)
        left = [rest for batch in whole if (rest := [i for i in batch if keys[i] not in done])]
        progress = Progress(f"attack {condition} {shard}", len(left) * pgd.steps)
        for batch in left:
            members = [victims[index] for index in batch]
            found = attack_batch(
                encoder, members, recipe, condition.snr, pgd.steps, pgd.eta, progress.advance
            )
            storage.write_audio(
                study.saved_batches(condition, shard) / f"{keys[batch[0]]}.parquet",
                [ids[index] for index in batch],
                [keys[index] for index in batch],
                found,
                [None] * len(batch),
                made,
            )


def _set_aside_outdated(study: Study, condition: Condition) -> None:
    """Attacks that this config does not ask for leave audio/, but another config may want them."""
    for outdated in study.outdated(study.audio, condition):
        study.superseded(condition).mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # another shard's job moved it first
            outdated.replace(study.superseded(condition) / outdated.name)


def _saved_attacks(
    study: Study, condition: Condition, keys: list[str]
) -> tuple[dict[str, np.ndarray], list[dict[str, Any]]]:
    """The attacked waves among `keys` that are on disk already, and how they were made."""
    files = [
        *sorted(study.folder(condition).glob(".batches/*/*.parquet")),
        *sorted(study.superseded(condition).glob("*.parquet")),
    ]
    waves: dict[str, np.ndarray] = {}
    runs: list[dict[str, Any]] = []
    missing = set(keys)
    for file in files:
        with suppress(FileNotFoundError):  # another shard's batches, cleared away meanwhile
            stored = storage.read_parquet(file, "key")["key"]
            if found := missing.intersection(stored):
                pairs = zip(stored, storage.read_waves(file), strict=True)
                waves |= {key: wave for key, wave in pairs if key in found}
                runs += [run for run in storage.read_provenance(file)["runs"] if run not in runs]
                missing -= found
    return waves, runs
