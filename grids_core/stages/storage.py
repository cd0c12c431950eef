"""The Parquet files of a results folder. Each says in its metadata how it was made."""

import json
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from grids_core.errors import GridsError
from grids_core.files import atomic
from grids_core.study.study import FORMAT, Condition, Study
from grids_core.summary.spreadsheet import write_csv

LIBRARIES = ("av", "jiwer", "numpy", "scikit-learn", "torch", "torchaudio", "transformers")


def provenance(study: Study, **facts: object) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "config": study.config.model_dump(mode="json"),
        "stages": study.plan.versions,
        "libraries": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
        **facts,
    }


def write_parquet(path: Path, table: pl.DataFrame, made: dict[str, Any]) -> None:
    is_audio = "samples" in table.columns  # floats that no codec shrinks by much
    with atomic(path) as scratch:
        pq.write_table(
            table.to_arrow().replace_schema_metadata({"grids": json.dumps(made)}),
            scratch,
            compression="none" if is_audio else "zstd",
            use_dictionary=not is_audio,
            write_statistics=not is_audio,
        )


def read_parquet(path: Path, *columns: str) -> pl.DataFrame:
    return pl.read_parquet(path, columns=list(columns) or None, glob=False)


def read_transcripts(study: Study, condition: Condition) -> pl.DataFrame:
    """In the order of the frames in the condition's embeddings."""
    return pl.concat(read_parquet(study.transcripts(condition, shard)) for shard in study.shards)


def read_provenance(path: Path) -> dict[str, Any]:
    made: dict[str, Any] = json.loads(pq.read_metadata(path).metadata[b"grids"])
    if made["format"] > FORMAT:
        raise GridsError(f"{path} was written by a newer GRIDS; upgrade to read it")
    return made


def write_audio(
    path: Path,
    ids: Sequence[str],
    keys: Sequence[str],
    waves: Sequence[np.ndarray],
    snrs: Sequence[float | None],
    made: dict[str, Any],
) -> None:
    columns = {
        "utterance": ids,
        "key": keys,
        "realised_snr": pl.Series(snrs, dtype=pl.Float64),
        "samples": pl.Series(list(map(pl.Series, waves)), dtype=pl.List(pl.Float32)),
    }
    write_parquet(path, pl.DataFrame(columns), made)


def read_waves(path: Path) -> list[np.ndarray]:
    return [row.to_numpy() for row in read_parquet(path, "samples")["samples"]]


def write_tables(study: Study, tables: dict[str, pl.DataFrame]) -> None:
    for name, table in tables.items():
        write_csv(study.results / "tables" / f"{name}.csv", table)
        write_parquet(study.results / "tables" / f"{name}.parquet", table, provenance(study))


def schema(text: str = "", numbers: str = "", counts: str = "") -> pl.Schema:
    """Column names by type, separated by spaces."""
    kinds = ((text, pl.String()), (numbers, pl.Float64()), (counts, pl.Int64()))
    return pl.Schema({name: kind for names, kind in kinds for name in names.split()})


DETECTION_SCHEMA = (
    schema(text="model attack", numbers="snr")
    | schema(text="detector pool", counts="k")
    | schema(text="benign", numbers="auroc auprc fpr_at_95")
    | schema(numbers=" ".join(f"{m}_low {m}_high" for m in ("auroc", "auprc", "fpr_at_95")))
    | dict.fromkeys(("false_alarms", "hits"), pl.List(pl.Float64))
)
MONITOR_SCHEMA = schema("model test subject metric", "value value_low value_high", "examples")
