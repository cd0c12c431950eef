"""The recordings that a monitor learns from, each heard once and kept as features."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from grids_core.arrays import read_arrays, under, write_arrays
from grids_core.corpus.probe import load
from grids_core.encoders.encoder import Encoder
from grids_core.manifest import Utterance
from grids_core.monitor import channels
from grids_core.monitor.examples import FORMAT, Examples
from grids_core.monitor.features import describe as describe_window
from grids_core.monitor.rivals import BANK_FRAMES, rival_features, standardised
from grids_core.monitor.windows import first_window
from grids_core.numerals import spoken
from grids_core.seeds import digest, generator
from grids_core.snr import realised_snr
from grids_core.stages import storage
from grids_core.stages.job import Progress, job_encoder
from grids_core.study.monitoring import Monitoring
from grids_core.study.study import Condition, Study
from grids_core.wer import word_errors

BANK_UTTERANCES = 10
AT_ONCE = 256  # recordings


@dataclass(frozen=True)
class Version:
    source: Utterance
    wave: np.ndarray
    family: str
    snr: float = np.inf  # of what was added to it
    condition: str = ""  # if it is a condition's audio as it was stored
    is_attack: bool = False


def banks(study: Study, model: str) -> None:
    monitoring, arrays = Monitoring(study, model), dict[str, np.ndarray]()
    with job_encoder(study, model) as encoder:
        for fold in sorted(set(monitoring.folds.values())):
            own = (each for each in monitoring.benign if monitoring.fold(each) == fold)
            waves = [first_window(load(each)) for each in islice(own, BANK_UTTERANCES)]
            frames = torch.cat([hidden for _, hidden, _ in encoder.states(waves)], 1)
            chosen = generator(study.config.seed, fold).permutation(frames.shape[1])[:BANK_FRAMES]
            arrays |= {
                f"{fold}.{name}": each.cpu().numpy()
                for name, each in standardised(frames[:, chosen]).items()
            }
    _clear(monitoring.banks(), "banks-*")
    write_arrays(monitoring.banks(), arrays, {}, FORMAT)


def describe(study: Study, condition: Condition) -> None:
    monitoring = Monitoring(study, condition.model)
    wanted, family = set(monitoring.utterances), channels.family(condition.perturbation)

    def versions() -> Iterator[Version]:
        for shard, utterances in study.shards.items():
            for utterance, wave in zip(
                utterances, storage.read_waves(study.audio(condition, shard)), strict=True
            ):
                if utterance in wanted:
                    clean = load(utterance)
                    yield Version(
                        utterance,
                        wave,
                        family,
                        realised_snr(clean, wave),
                        str(condition),
                        condition.is_attack,
                    )
                    if condition.is_attack:
                        random = generator(study.config.seed, utterance.id, str(condition))
                        edited, snr = channels.edited(
                            wave, clean, random, rescale=condition.is_made_by_gradient
                        )
                        yield Version(utterance, edited, family, snr, is_attack=True)

    _clear(monitoring.described(condition), "examples-*")
    _hear(
        monitoring,
        versions(),
        len(wanted) * (1 + condition.is_attack),
        monitoring.described(condition),
    )


def vary(study: Study, model: str, shard: str) -> None:
    monitoring, load_talker = Monitoring(study, model), lru_cache(maxsize=256)(load)
    studied, count = set(monitoring.utterances), study.config.monitor.channels

    def versions() -> Iterator[Version]:
        for utterance in monitoring.shards[shard]:
            clean, random = load(utterance), generator(study.config.seed, utterance.id, "channels")
            talkers = list(map(load_talker, monitoring.talkers(utterance)))
            if utterance not in studied:
                yield Version(utterance, clean, "clean")
            for channel in channels.draw(count, random):
                wave, snr = channels.through(channel, clean, talkers, random)
                yield Version(utterance, wave, channel, snr)

    _clear(monitoring.varied(shard), f"{shard}-*")
    _hear(
        monitoring,
        versions(),
        len(monitoring.shards[shard]) * (count + 1),
        monitoring.varied(shard),
    )


def _clear(current: Path, pattern: str) -> None:
    for outdated in current.parent.glob(f"{pattern}.safetensors"):
        outdated.unlink()


def _hear(monitoring: Monitoring, versions: Iterable[Version], count: int, output: Path) -> None:
    progress, rows, spans, left = (
        Progress(f"hear {output.parent.relative_to(monitoring.study.results)}", count),
        [],
        [],
        iter(versions),
    )
    with job_encoder(monitoring.study, monitoring.model) as encoder:
        stored = read_arrays(monitoring.banks(), FORMAT)[0]
        references = [
            {
                name: torch.from_numpy(each).to(encoder.device)
                for name, each in under(stored, f"{fold}.").items()
            }
            for fold in sorted(set(monitoring.folds.values()))
        ]
        said = lru_cache(maxsize=None)(
            lambda utterance, samples: _said(encoder, utterance, samples)
        )
        while some := [each for each in islice(left, AT_ONCE) if each.wave.any()]:
            waves = [first_window(each.wave) for each in some]
            for index, hidden, logits in encoder.states(waves):
                version, wave, source = some[index], waves[index], some[index].source
                heard = describe_window(wave, hidden, logits, encoder.recogniser.vocabulary)
                reference = spoken(
                    said(source, len(wave) if len(wave) < len(version.wave) else None), heard.text
                )
                labels = {
                    "utterance": source.id,
                    "source": digest(source.id, source.digest),
                    "source_seconds": source.seconds,
                    "group": monitoring.group(source),
                    "fold": monitoring.fold(source),
                    "family": version.family,
                    "condition": version.condition,
                    "is_attack": version.is_attack,
                    "realised_snr": version.snr,
                    "wer": min(1.0, word_errors(reference, heard.text).rate),
                }
                whole = {
                    "text": heard.text,
                    "seconds": heard.seconds,
                    "confidence": heard.confidence,
                    "late": heard.late,
                }
                layers = heard.layers[len(heard.layers) // 2].astype(np.float16)
                rows.append(
                    labels
                    | whole
                    | {"layers": layers}
                    | rival_features(wave, hidden, logits, references)
                )
                spans.append({"early": heard.early, "middle": heard.middle})
                progress.advance()
    Examples.of(rows, spans).save(output)


def _said(encoder: Encoder, utterance: Utterance, samples: int | None) -> str:
    """The transcript. Without one, or for only the first `samples`, the model's own."""
    if utterance.text is not None and samples is None:
        return utterance.text
    return encoder.transcribe([load(utterance)[:samples]])[0]
