"""Word error rate, and the success of a perturbation (Eq. 18)."""

from dataclasses import dataclass

import jiwer

from grids_core.text import normalise

SUCCESS_RISE = 0.2  # gamma
SUCCESS_FLOOR = 0.3  # tau
_ROUNDING = 1e-9  # 0.3 - 0.1 is a rise of 0.2
LEAST_RISE = SUCCESS_RISE - _ROUNDING


@dataclass(frozen=True)
class WordErrors:
    errors: int
    words: int

    @property
    def rate(self) -> float:
        """May exceed 1. Against an empty reference, each inserted word counts as 1."""
        return self.errors / max(self.words, 1)


def word_errors(reference: str, hypothesis: str) -> WordErrors:
    reference, hypothesis = normalise(reference), normalise(hypothesis)
    aligned = jiwer.process_words(reference, hypothesis)
    errors = aligned.substitutions + aligned.deletions + aligned.insertions
    return WordErrors(errors, len(reference.split()))


def succeeded(wer: float, clean_wer: float) -> bool:
    return wer >= SUCCESS_FLOOR - _ROUNDING and wer - clean_wer >= LEAST_RISE


def alignment(reference: str, hypothesis: str) -> list[tuple[str, str]]:
    """Runs of words as (said, heard). The two are equal where there is no error."""
    aligned = jiwer.process_words(normalise(reference), normalise(hypothesis))
    (said,), (heard,) = aligned.references, aligned.hypotheses
    return [
        (
            " ".join(said[run.ref_start_idx : run.ref_end_idx]),
            " ".join(heard[run.hyp_start_idx : run.hyp_end_idx]),
        )
        for run in aligned.alignments[0]
    ]
