"""The Parquet files of a results folder. Each says in its metadata how it was made."""

import json
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from grids_core.errors import GridsError
from grids_core.files import atomic
from grids_core.study.study import Study

FORMAT = 1
LIBRARIES = ("av", "jiwer", "numpy", "scikit-learn", "torch", "torchaudio", "transformers")


def provenance(study: Study, **facts: object) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "config": study.config.model_dump(mode="json"),
        "stages": study.plan.versions,
        "libraries": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
        **facts,
    }


def write_parquet(path: Path, table: pa.Table, made: dict[str, Any]) -> None:
    is_audio = "samples" in table.column_names  # floats that no codec shrinks by much
    with atomic(path) as scratch:
        pq.write_table(
            table.replace_schema_metadata({"grids": json.dumps(made)}),
            scratch,
            compression="none" if is_audio else "zstd",
            use_dictionary=not is_audio,
            write_statistics=not is_audio,
        )


def read_provenance(path: Path) -> dict[str, Any]:
    made: dict[str, Any] = json.loads(pq.read_schema(path).metadata[b"grids"])
    if made["format"] > FORMAT:
        raise GridsError(f"{path} was written by a newer GRIDS; upgrade to read it")
    return made


def read_columns(path: Path, *columns: str) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = pq.ParquetFile(path).read(columns).to_pydict()
    return found


def write_audio(
    path: Path,
    ids: Sequence[str],
    keys: Sequence[str],
    waves: Sequence[np.ndarray],
    snrs: Sequence[float | None],
    made: dict[str, Any],
) -> None:
    ends = np.cumsum([0, *map(len, waves)])
    columns = {
        "utterance": ids,
        "key": keys,
        "realised_snr": pa.array(snrs, pa.float64()),
        "samples": pa.LargeListArray.from_arrays(ends, np.concatenate(waves)),
    }
    write_parquet(path, pa.table(columns), made)


def read_waves(path: Path) -> list[np.ndarray]:
    column = pq.ParquetFile(path).read(["samples"])["samples"]
    return [row.values.to_numpy() for row in column]
