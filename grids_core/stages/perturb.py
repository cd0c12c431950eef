"""One shard of clean speech or of a benign perturbation."""

from functools import lru_cache

from grids_core.corpus.probe import load
from grids_core.noises import add_noise
from grids_core.snr import realised_snr
from grids_core.stages.storage import provenance, write_audio
from grids_core.study.study import Condition, Study


def perturb(study: Study, condition: Condition, shard: str) -> None:
    utterances, kind = study.shards[shard], condition.perturbation
    load_source = lru_cache(maxsize=256)(load)
    waves, snrs = [], []
    for utterance in utterances:
        clean = wave = load(utterance)
        if condition.snr is not None:
            sources = [load_source(source) for source in study.noise_sources(kind, utterance)]
            wave = add_noise(clean, kind, condition.snr, sources, study.seed(kind, utterance))
        waves.append(wave)
        snrs.append(None if condition.snr is None else realised_snr(clean, wave))

    for outdated in study.outdated(study.audio, condition):
        outdated.unlink(missing_ok=True)
    ids, keys = [each.id for each in utterances], study.utterance_keys(condition, shard)
    write_audio(study.audio(condition, shard), ids, keys, waves, snrs, provenance(study))
