"""One condition's word errors, for each utterance."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from grids_core.stages import storage
from grids_core.study.study import Condition, Study
from grids_core.text import normalise
from grids_core.wer import succeeded, word_errors

SCHEMA = pa.schema(
    {
        "utterance": pa.string(),
        "speaker": pa.string(),
        "realised_snr": pa.float64(),
        "frames": pa.int64(),
        "reference": pa.string(),
        "hypothesis": pa.string(),
        "words": pa.int64(),
        "errors": pa.int64(),
        "wer": pa.float64(),
        "delta_wer": pa.float64(),
        "success": pa.bool_(),
        "drift": pa.float64(),
    }
)


def wer(study: Study, condition: Condition) -> None:
    heard, heard_clean = _transcripts(study, condition), _transcripts(study, condition.clean)
    rows = []
    for utterance in study.utterances:
        row = heard[utterance.id]
        hypothesis, clean = row["hypothesis"], heard_clean[utterance.id]["hypothesis"]
        row = row | {
            "speaker": utterance.speaker,
            "hypothesis": normalise(hypothesis),
            "drift": word_errors(clean, hypothesis).rate,
        }
        if utterance.text is not None:
            errors = word_errors(utterance.text, hypothesis)
            clean_rate = word_errors(utterance.text, clean).rate
            row |= {
                "reference": normalise(utterance.text),
                "words": errors.words,
                "errors": errors.errors,
                "wer": errors.rate,
                "delta_wer": errors.rate - clean_rate,
                "success": succeeded(errors.rate, clean_rate),
            }
        rows.append(row)
    table = pa.Table.from_pylist(rows, SCHEMA)
    storage.write_parquet(study.wer(condition), table, storage.provenance(study))


def _transcripts(study: Study, condition: Condition) -> dict[str, dict[str, Any]]:
    files = (pq.ParquetFile(study.transcripts(condition, shard)) for shard in study.shards)
    return {row["utterance"]: row for file in files for row in file.read().to_pylist()}
