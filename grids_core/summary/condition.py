"""One condition's rows of the `layers`, `conditions` and `utterances` tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from grids_core.config import FIXED_K
from grids_core.study.study import Condition, Study
from grids_core.summary.pooled import Pooled, select_k


@dataclass
class Measured:
    study: Study
    condition: Condition

    @cached_property
    def words(self) -> pl.DataFrame:
        return pl.read_parquet(self.study.wer(self.condition), glob=False)

    @cached_property
    def pooled(self) -> Pooled:
        sums = pl.read_parquet(self.study.lid(self.condition), glob=False)
        return Pooled.from_sums(sums, int(self.words["frames"].sum()))

    def labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.fill_nan(None).select(
            pl.lit(self.condition.model).alias("model"),
            pl.lit(self.condition.perturbation).alias("perturbation"),
            pl.lit(self.condition.snr, pl.Float64).alias("snr"),
            pl.all(),
        )


def utterance_rows(measured: Measured) -> pl.DataFrame:
    return measured.labelled(measured.words)


def layer_rows(measured: Measured, clean: Measured) -> pl.DataFrame:
    pooled = measured.pooled
    delta = pooled.lid - clean.pooled.lid
    ks, layers = np.meshgrid(pooled.ks, np.arange(delta.shape[2]) + 1, indexing="ij")
    columns = {
        "k": ks,
        "layer": layers,
        "lid": pooled.lid[0],
        "delta_lid": delta[0],
        "lid_error": pooled.error(pooled.lid),
        "delta_lid_error": pooled.error(delta),
        "queries": np.full_like(ks, pooled.queries),
        "undefined": pooled.undefined,
    }
    rows = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    realised_snr = pl.lit(measured.words["realised_snr"].mean(), pl.Float64)
    return measured.labelled(rows.with_columns(realised_snr=realised_snr))


def condition_row(measured: Measured, clean: Measured) -> pl.DataFrame:
    pooled = measured.pooled
    delta, layer_deltas = pooled.overall - clean.pooled.overall, pooled.lid - clean.pooled.lid
    swept = [i for i, k in enumerate(pooled.ks) if k in measured.study.config.lid.k]
    k = select_k([pooled.ks[i] for i in swept], delta[0, swept], layer_deltas[0, swept])

    def at(k: int, suffix: str = "") -> dict[str, pl.Expr]:
        figures = {
            "lid": pooled.overall[0],
            "delta_lid": delta[0],
            "lid_error": pooled.error(pooled.overall),
            "delta_lid_error": pooled.error(delta),
        }
        index = pooled.ks.index(k) if k in pooled.ks else None  # a tiny corpus has no k = 100
        return {
            name + suffix: pl.lit(None if index is None else by_k[index], pl.Float64)
            for name, by_k in figures.items()
        }

    words = pl.col("words").sum()
    row = measured.words.select(
        utterances=pl.len().cast(pl.Int64),
        realised_snr=pl.col("realised_snr").mean(),
        k=pl.lit(k, pl.Int64),
        **at(k),
        wer=pl.col("wer").mean(),
        delta_wer=pl.col("delta_wer").mean(),
        corpus_wer=pl.when(words > 0).then(pl.col("errors").sum() / words),
        success_rate=pl.col("success").mean(),
        drift=pl.col("drift").mean(),
        **{name: value for k in FIXED_K for name, value in at(k, f"_k{k}").items()},
    )
    return measured.labelled(row)
