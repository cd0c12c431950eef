"""One algorithm's attacks on the speaker model or on the recogniser, saved batch by batch."""

import math
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from grids_core.seeds import digest, generator
from grids_core.signatures.classes import BENIGN, RECOGNISER_BOUNDS
from grids_core.signatures.forging import Attempt, Forged, attack_recogniser, attack_speaker_model
from grids_core.snr import realised_snr
from grids_core.stages import storage
from grids_core.stages.job import Progress, job_device, job_encoder
from grids_core.stages.signatures.victim import load_cached, load_victim, trials_of
from grids_core.study.signing import SignatureStudy
from grids_core.study.study import Study

MOST_ATTEMPTS = 25  # for each success that is wanted
BATCH_ATTEMPTS = {"cpu": 32, "cuda": 1024}
SCHEMA = pl.Schema(
    {
        "part": pl.String(),
        "algorithm": pl.String(),
        "attempt": pl.Int64(),
        "source": pl.String(),
        "speaker": pl.String(),
        "realised_snr": pl.Float64(),
        "clean": pl.List(pl.Int16),
        "samples": pl.List(pl.Int16),  # null for an attempt that failed
    }
)


def forge(study: Study, algorithm: str, shard: str) -> None:
    signing = SignatureStudy(study)
    output, quotas, trials = (
        signing.forged(algorithm, shard),
        signing.quotas(shard),
        trials_of(signing),
    )
    by_kind = [[pair for pair in trials.pairs if pair[2] == kind] for kind in (False, True)]

    def attempt(part: str, number: int) -> Attempt:
        random = generator(signing.seed, algorithm, shard, part, number)
        if part != "verification":
            sources = getattr(signing.splits, part)
            return Attempt(sources[random.integers(len(sources))], random)
        pairs = by_kind[number % 2]
        enrolment, test, is_same = pairs[random.integers(len(pairs))]
        return Attempt(trials.utterances[test], random, trials.utterances[enrolment], is_same)

    if not signing.splits.validation:
        del quotas["validation"]
    progress, tables = Progress(f"forge {algorithm} {shard}", sum(quotas.values())), []
    with job_device(study) as device:
        victim = load_victim(signing, device)
        for part, quota in quotas.items():
            tried = found = 0
            while found < quota and tried < MOST_ATTEMPTS * quota:
                expected = math.ceil((quota - found) * (tried + 1) / (found + 1))
                numbers = range(
                    tried,
                    min(tried + min(expected, BATCH_ATTEMPTS[device.type]), MOST_ATTEMPTS * quota),
                )
                attempts = [attempt(part, number) for number in numbers]
                work = partial(
                    attack_speaker_model, victim, algorithm, attempts, load_cached, signing.settings
                )
                batch = _saved_batch(signing, output, part, algorithm, tried, work)
                before = batch["samples"].is_not_null().cum_sum().shift(fill_value=0)
                tables.append(batch := batch.filter(found + before < quota))
                tried, found = tried + len(batch), found + batch["samples"].count()
                progress.advance(batch["samples"].count())
    _finish(signing, output, tables)


def forge_on_recogniser(study: Study, algorithm: str) -> None:
    signing = SignatureStudy(study)
    assert signing.recogniser
    output, held_out = (
        signing.forged_on_recogniser(algorithm),
        signing.splits.test + signing.splits.unseen,
    )
    sources = sorted(held_out, key=lambda each: digest(signing.seed, each.id))[
        : signing.recogniser_utterances
    ]
    jobs = [(source, bound) for source in sources for bound in RECOGNISER_BOUNDS]
    progress, tables, done = Progress(f"forge {algorithm} on the recogniser", len(jobs)), [], 0
    with job_encoder(study, signing.recogniser) as encoder:
        size = math.ceil(encoder.batch_seconds / signing.settings.crop_seconds)
        while batch := jobs[done : done + size]:
            attempts = [
                Attempt(each, generator(signing.seed, each.id, bound)) for each, bound in batch
            ]
            bounds = [bound for _, bound in batch]
            work = partial(
                attack_recogniser,
                encoder,
                algorithm,
                attempts,
                bounds,
                load_cached,
                signing.settings,
            )
            tables.append(_saved_batch(signing, output, "recogniser", algorithm, done, work))
            done += len(tables[-1])
            progress.advance(len(tables[-1]))
    _finish(signing, output, tables)


def _saved_batch(
    signing: SignatureStudy,
    output: Path,
    part: str,
    algorithm: str,
    first: int,
    work: Callable[[], list[Forged | None]],
) -> pl.DataFrame:
    """A row for each attempt from the `first` on; from disk if an earlier job got this far."""
    path = signing.unfinished(output) / f"{part}-{first}.parquet"
    if not path.exists():
        rows = []
        for number, forged in enumerate(work(), first):
            rows.append({"part": part, "algorithm": algorithm, "attempt": number})
            if forged:
                rows[-1] |= {
                    "source": forged.source.id,
                    "speaker": forged.source.voice,
                    "realised_snr": None
                    if algorithm == BENIGN
                    else realised_snr(forged.clean, forged.wave),
                    "clean": (forged.clean * 2**15).astype("int16").tolist(),
                    "samples": (forged.wave * 2**15).astype("int16").tolist(),
                }
        storage.write_parquet(path, pl.from_dicts(rows, SCHEMA), storage.provenance(signing.study))
    return storage.read_parquet(path)


def _finish(signing: SignatureStudy, output: Path, tables: list[pl.DataFrame]) -> None:
    storage.write_parquet(output, pl.concat(tables), storage.provenance(signing.study))
    shutil.rmtree(signing.unfinished(output))
