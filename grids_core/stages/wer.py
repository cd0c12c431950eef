"""One condition's word errors, for each utterance."""

from typing import Any

import polars as pl

from grids_core.encoders.vocabulary import Vocabulary
from grids_core.manifest import Utterance
from grids_core.numerals import spoken
from grids_core.stages import storage
from grids_core.study.sources import describe_copy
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
        "unwritable": pl.String(),
    }
)


def wer(study: Study, condition: Condition) -> None:
    heard, heard_clean = _transcripts(study, condition), _transcripts(study, condition.clean)
    described = describe_copy(study.checkpoints(condition.model)[0])["vocabulary"]
    vocabulary, rows = described and Vocabulary(**described), []
    for utterance in study.utterances:
        row: dict[str, Any] = heard[utterance.id] | {"speaker": utterance.speaker}
        if vocabulary:
            row |= _errors(
                utterance, row["hypothesis"], heard_clean[utterance.id]["hypothesis"], vocabulary
            )
        rows.append(row)
    table = pl.from_dicts(rows, SCHEMA)
    storage.write_parquet(study.wer(condition), table, storage.provenance(study))


def _errors(
    utterance: Utterance, hypothesis: str, clean: str, vocabulary: Vocabulary
) -> dict[str, Any]:
    found = {"hypothesis": normalise(hypothesis), "drift": word_errors(clean, hypothesis).rate}
    if utterance.text is None:
        return found
    reference = spoken(utterance.text, clean)
    errors, clean_rate = word_errors(reference, hypothesis), word_errors(reference, clean).rate
    return found | {
        "reference": normalise(reference),
        "words": errors.words,
        "errors": errors.errors,
        "wer": errors.rate,
        "delta_wer": errors.rate - clean_rate,
        "success": succeeded(errors.rate, clean_rate),
        "unwritable": vocabulary.unwritable(reference),
    }


def _transcripts(study: Study, condition: Condition) -> dict[str, dict[str, Any]]:
    return {row["utterance"]: row for row in storage.read_transcripts(study, condition).to_dicts()}
