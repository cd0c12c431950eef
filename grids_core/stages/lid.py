"""One condition's LID: for each layer, k and utterance, the sums behind its harmonic mean.

The global measures come from the same reading of each layer.
"""

import numpy as np
import polars as pl

from grids_core.arrays import write_arrays
from grids_core.geometry import spectrum
from grids_core.geometry.estimator import is_collapsed, is_stable
from grids_core.geometry.lid import estimate, pool_of
from grids_core.geometry.sampling import REPLICATES, Queries, choose_queries
from grids_core.geometry.stored import StoredLayer
from grids_core.hardware import device_name
from grids_core.stages import storage
from grids_core.stages.job import Progress, job_device
from grids_core.study.study import FORMAT, Condition, Study


def lid(study: Study, condition: Condition) -> None:
    settings = study.config.lid
    transcripts = storage.read_transcripts(study, condition)
    ids, frames = transcripts["utterance"].to_list(), transcripts["frames"].to_list()
    queries = choose_queries(ids, frames, settings.queries, study.config.seed)
    ks = [k for k in study.config.ks if k < sum(frames)]
    # Copies of one recording are at distance zero, even where their batches rounded differently.
    is_copy = transcripts["audio_digest"].is_duplicated().to_numpy()[queries.utterance]

    paths = [study.embeddings(condition, shard) for shard in study.shards]
    layers = len(np.load(paths[0], mmap_mode="r"))
    progress = Progress(f"lid {condition}", layers)
    tables, variances, similarities = [], [], []
    with job_device(study) as device:
        for layer in range(layers):
            pool = pool_of(StoredLayer(paths, layer), device, settings.memory_gb)
            found = estimate(pool, queries.rows, ks, settings.search)
            found.inverses[is_copy] = np.nan
            tables += [
                _sums(layer + 1, k, ids, queries, found.inverses[:, i], found.nearest)
                for i, k in enumerate(ks)
            ]
            variances.append(spectrum.variances(pool))
            similarities.append(spectrum.similarities(pool))
            del pool  # before the next layer is read
            progress.advance()
        made = storage.provenance(study, runs=[{"device": device_name(device)}])
    sketch = {"variances": np.stack(variances), "similarities": np.stack(similarities)}
    write_arrays(study.sketch(condition), sketch, {}, FORMAT)
    storage.write_parquet(study.lid(condition), pl.concat(tables), made)


def _sums(
    layer: int, k: int, ids: list[str], queries: Queries, inverses: np.ndarray, nearest: np.ndarray
) -> pl.DataFrame:
    cell = queries.utterance * REPLICATES + queries.replicate
    counts = np.bincount(cell)
    used = counts.nonzero()[0]
    defined, known, stable = ~np.isnan(inverses), np.nan_to_num(inverses), is_stable(nearest)
    sums = {
        "weight": defined,
        "inverse_sum": known,
        "stable_weight": defined & stable,
        "stable_inverse_sum": known * stable,
        "collapsed": is_collapsed(nearest),
    }
    return pl.DataFrame(
        {
            "layer": np.full(len(used), layer),
            "k": np.full(len(used), k),
            "utterance": pl.Series(ids).gather(used // REPLICATES),
            "replicate": used % REPLICATES,
            "queries": counts[used],
            "undefined": np.bincount(cell[~defined], minlength=len(counts))[used],
            **{name: np.bincount(cell, queries.weight * each)[used] for name, each in sums.items()},
        }
    )
