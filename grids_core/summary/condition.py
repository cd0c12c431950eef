"""One condition's rows of the `layers`, `conditions` and `utterances` tables."""

import numpy as np
import polars as pl

from grids_core.config import FIXED_K
from grids_core.metrics import interval, with_interval
from grids_core.summary.measured import Measured
from grids_core.summary.pooled import select_k
from grids_core.summary.spectrum import global_measures


def utterance_rows(measured: Measured, clean: Measured) -> pl.DataFrame:
    lids = measured.utterance_lids()
    return measured.labelled(
        measured.words.with_columns(lid=lids, delta_lid=lids - clean.utterance_lids())
    )


def layer_rows(measured: Measured, clean: Measured) -> pl.DataFrame:
    pooled = measured.pooled
    delta, stable = pooled.lid - clean.pooled.lid, measured.lid("lid_stable")[0]
    ks, layers = np.meshgrid(pooled.ks, np.arange(delta.shape[2]) + 1, indexing="ij")
    columns = {
        "k": ks,
        "layer": layers,
        "lid": pooled.lid[0],
        "delta_lid": delta[0],
        "lid_error": pooled.error(pooled.lid),
        "delta_lid_error": pooled.error(delta),
        "queries": pooled.queries,
        "undefined": pooled.undefined,
        "realised_snr": measured.words["realised_snr"].to_numpy().mean(),
        **_bounds("lid", measured.lid()),
        **_bounds("delta_lid", measured.lid() - clean.lid()),
        "lid_stable": stable,
        "delta_lid_stable": stable - clean.lid("lid_stable")[0],
        "stable_left_out": measured.left_out(),
        "collapsed": measured.collapsed(),
        **global_measures(measured.sketch, clean.sketch),
    }
    rows = {name: np.broadcast_to(values, ks.shape).ravel() for name, values in columns.items()}
    return measured.labelled(pl.DataFrame(rows))


def _bounds(name: str, estimates: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip((f"{name}_low", f"{name}_high"), interval(estimates), strict=True))


def condition_row(measured: Measured, clean: Measured) -> pl.DataFrame:
    pooled = measured.pooled
    delta, layer_deltas = pooled.overall - clean.pooled.overall, pooled.lid - clean.pooled.lid
    swept = [i for i, k in enumerate(pooled.ks) if k in measured.study.config.lid.k]
    k = select_k([pooled.ks[i] for i in swept], delta[0, swept], layer_deltas[0, swept])
    stable = measured.overall("lid_stable")
    by_k = {
        "lid": pooled.overall[0],
        "delta_lid": delta[0],
        "lid_error": pooled.error(pooled.overall),
        "delta_lid_error": pooled.error(delta),
        **_bounds("lid", measured.overall()),
        **_bounds("delta_lid", measured.overall() - clean.overall()),
        "lid_stable": stable[0],
        "delta_lid_stable": stable[0] - clean.overall("lid_stable")[0],
    }

    def at(k: int, suffix: str = "") -> dict[str, pl.Expr]:
        index = pooled.ks.index(k) if k in pooled.ks else None  # a tiny corpus has no k = 100
        return {
            name + suffix: pl.lit(None if index is None else values[index], pl.Float64)
            for name, values in by_k.items()
        }

    words = pl.col("words").sum()
    row = measured.words.select(
        utterances=pl.len().cast(pl.Int64),
        realised_snr=pl.col("realised_snr").mean(),
        k=pl.lit(k, pl.Int64),
        **at(k),
        **with_interval("wer", measured.mean("wer")),
        **with_interval("delta_wer", measured.mean("delta_wer")),
        corpus_wer=pl.when(words > 0).then(pl.col("errors").sum() / words),
        success_rate=pl.col("success").mean(),
        drift=pl.col("drift").mean(),
        **{name: value for k in FIXED_K for name, value in at(k, f"_k{k}").items()},
        unwritable=pl.col("unwritable").str.len_chars().sum().cast(pl.Int64),
        is_attack=measured.condition.is_attack,
    )
    return measured.labelled(row)
