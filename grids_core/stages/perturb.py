"""One shard of clean speech, of speech with noise, or of audio that a user processed."""

from functools import lru_cache

from grids_core.corpus.probe import load
from grids_core.noises import add_noise, aligned
from grids_core.snr import realised_snr
from grids_core.stages.storage import provenance, write_audio
from grids_core.study.study import Condition, Study


def perturb(study: Study, condition: Condition, shard: str) -> None:
    utterances, kind = study.shards[shard], condition.perturbation
    load_source = lru_cache(maxsize=256)(load)
    waves, snrs = [], []
    for utterance in utterances:
        clean = wave = load(utterance)
        sources = [load_source(source) for source in study.noise_sources(kind, utterance)]
        if condition.snr is not None:
            wave = add_noise(clean, kind, condition.snr, sources, study.seed(kind, utterance))
        elif sources:
            wave = aligned(sources[0], clean)
        waves.append(wave)
        snrs.append(None if kind == "clean" else realised_snr(clean, wave))

    for outdated in study.outdated(study.audio, condition):
        outdated.unlink(missing_ok=True)
    ids, keys = [each.id for each in utterances], study.utterance_keys(condition, shard)
    write_audio(study.audio(condition, shard), ids, keys, waves, snrs, provenance(study))
