"""A few utterances for the report, clean and under each perturbation, as FLAC."""

from itertools import groupby

import polars as pl

from grids_core.audio import encode
from grids_core.stages import storage
from grids_core.study.study import Study
from grids_core.units import SAMPLE_RATE

UTTERANCES = 3
TYPICAL_SECONDS, MOST_SECONDS = 3, 12
TYPICAL_SNR = 10


def excerpts(study: Study) -> pl.DataFrame:
    """Of the first model, each perturbation at one SNR."""
    shard, members = next(iter(study.shards.items()))
    by_length = sorted(members, key=lambda each: abs(each.seconds - TYPICAL_SECONDS))
    chosen = [each.id for each in by_length[:UTTERANCES]]
    own = (each for each in study.conditions.values() if each.model == study.config.models[0].name)
    rows = []
    for _, levels in groupby(own, lambda each: each.perturbation):
        condition = min(levels, key=lambda each: abs((each.snr or 0) - TYPICAL_SNR))
        audio = storage.read_parquet(study.audio(condition, shard), "utterance", "samples")
        for name, samples in audio.filter(pl.col("utterance").is_in(chosen)).iter_rows():
            wave = pl.Series(samples[: MOST_SECONDS * SAMPLE_RATE], dtype=pl.Float32).to_numpy()
            rows.append(
                (
                    condition.model,
                    condition.perturbation,
                    name,
                    condition.snr,
                    encode(wave, "flac", "flac"),
                )
            )
    columns = storage.schema(text="model perturbation utterance", numbers="snr") | {
        "flac": pl.Binary()
    }
    return pl.DataFrame(rows, columns, orient="row")
