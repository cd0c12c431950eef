"""One condition's word errors, for each utterance."""

from typing import Any

import polars as pl

from grids_core.stages import storage
from grids_core.study.study import Condition, Study
from grids_core.text import normalise
from grids_core.wer import succeeded, word_errors

SCHEMA = pl.Schema(
    {
        "utterance": pl.String(),
        "speaker": pl.String(),
        "realised_snr": pl.Float64(),
        "frames": pl.Int64(),
        "reference": pl.String(),
        "hypothesis": pl.String(),
        "words": pl.Int64(),
        "errors": pl.Int64(),
        "wer": pl.Float64(),
        "delta_wer": pl.Float64(),
        "success": pl.Boolean(),
        "drift": pl.Float64(),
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
    table = pl.from_dicts(rows, SCHEMA)
    storage.write_parquet(study.wer(condition), table, storage.provenance(study))


def _transcripts(study: Study, condition: Condition) -> dict[str, dict[str, Any]]:
    return {row["utterance"]: row for row in storage.read_transcripts(study, condition).to_dicts()}
