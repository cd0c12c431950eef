"""One condition's stored measures, and the same for bootstrap samples of its speakers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from grids_core.arrays import Arrays, read_arrays
from grids_core.config import FIXED_K
from grids_core.metrics import speaker_weights, weighted_mean
from grids_core.study.study import FORMAT, Condition, Study
from grids_core.summary.pooled import Pooled

MEASURES = {"lid": "", "lid_stable": "stable_"}  # and the prefix of each one's stored sums


@dataclass
class Measured:
    study: Study
    condition: Condition

    @cached_property
    def words(self) -> pl.DataFrame:
        """In the order of the study's utterances."""
        return pl.read_parquet(self.study.wer(self.condition), glob=False)

    @cached_property
    def pooled(self) -> Pooled:
        return Pooled.from_sums(self._sums, int(self.words["frames"].sum()))

    @property
    def sketch(self) -> Arrays:
        return read_arrays(self.study.sketch(self.condition), FORMAT)[0]

    @cached_property
    def weights(self) -> np.ndarray:
        """[1 + draws, utterances], the same in every condition."""
        return speaker_weights(
            [each.voice for each in self.study.utterances], self.study.config.seed
        )

    @property
    def common_k(self) -> int:
        """The index of the k at which conditions are compared."""
        return int(np.abs(np.array(self.pooled.ks) - FIXED_K[0]).argmin())

    @property
    def damage(self) -> str:
        """The column that says what the perturbation did to the transcripts."""
        return "delta_wer" if self.words["delta_wer"].count() else "drift"

    def mean(self, column: str) -> np.ndarray:
        """[1 + draws]"""
        return weighted_mean(self.words[column].cast(pl.Float64).to_numpy(), self.weights)

    @np.errstate(invalid="ignore")
    def lid(self, measure: str = "lid") -> np.ndarray:
        """[1 + draws, ks, layers]. The pool of neighbours stays whole in every draw."""
        frames, inverses = (
            np.tensordot(self.weights, each, 1) for each in self._by_utterance(measure)
        )
        harmonic_mean: np.ndarray = frames / inverses
        return harmonic_mean

    def overall(self, measure: str = "lid") -> np.ndarray:
        """[1 + draws, ks]"""
        harmonic_mean: np.ndarray = 1 / (1 / self.lid(measure)).mean(2)
        return harmonic_mean

    @np.errstate(invalid="ignore")
    def utterance_lids(self, measure: str = "lid") -> np.ndarray:
        """Over all layers, at the common k."""
        frames, inverses = self._by_utterance(measure)
        lids: np.ndarray = 1 / (inverses / frames)[:, self.common_k].mean(1)
        return lids

    def collapsed(self) -> np.ndarray:
        """[layers]: the share of frames that lie ten times closer to a neighbour than is usual."""
        counts = (
            self._sums.filter(k=self.pooled.ks[0])
            .group_by("layer", maintain_order=True)
            .agg(pl.sum("collapsed"))
        )
        return counts["collapsed"].to_numpy() / int(self.words["frames"].sum())

    def left_out(self) -> np.ndarray:
        """[ks, layers]: the share of frames that `lid_stable` leaves out."""
        kept: np.ndarray = self._by_utterance("lid_stable")[0].sum(0) / self.words["frames"].sum()
        return (1 - kept).clip(min=0)

    def labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.fill_nan(None).select(
            pl.lit(self.condition.model).alias("model"),
            pl.lit(self.condition.perturbation).alias("perturbation"),
            pl.lit(self.condition.snr, pl.Float64).alias("snr"),
            pl.all(),
        )

    @cached_property
    def _sums(self) -> pl.DataFrame:
        return pl.read_parquet(self.study.lid(self.condition), glob=False)

    def _by_utterance(self, measure: str) -> np.ndarray:
        """[2, utterances, ks, layers]: frames with an estimate, and the sum of their 1 / LID."""
        return self._totals[list(MEASURES).index(measure)]

    @cached_property
    def _totals(self) -> np.ndarray:
        ids, sums = self.words["utterance"], self._sums
        utterance = sums["utterance"].cast(pl.Enum(ids)).to_physical().to_numpy()
        cells = utterance, np.searchsorted(self.pooled.ks, sums["k"]), sums["layer"].to_numpy() - 1
        totals = np.zeros((len(MEASURES), 2, len(ids), *self.pooled.lid.shape[1:]))
        for pair, prefix in zip(totals, MEASURES.values(), strict=True):
            for total, column in zip(pair, ("weight", "inverse_sum"), strict=True):
                np.add.at(total, cells, sums[prefix + column].to_numpy())
        return totals
