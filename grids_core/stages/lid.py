"""One condition's LID: for each layer, k and utterance, the sums behind its harmonic mean."""

import numpy as np
import polars as pl

from grids_core.geometry.lid import inverse_lids
from grids_core.geometry.sampling import REPLICATES, Queries, choose_queries
from grids_core.geometry.stored import StoredLayer
from grids_core.hardware import device_name
from grids_core.stages import storage
from grids_core.stages.job import Progress, job_device
from grids_core.study.study import Condition, Study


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
    tables = []
    with job_device(study) as device:
        for layer in range(layers):
            points = StoredLayer(paths, layer)
            inverses = inverse_lids(
                points, queries.rows, ks, settings.search, device, settings.memory_gb
            )
            inverses[is_copy] = np.nan
            tables += [_sums(layer + 1, k, ids, queries, inverses[:, i]) for i, k in enumerate(ks)]
            progress.advance()
        made = storage.provenance(study, runs=[{"device": device_name(device)}])
    storage.write_parquet(study.lid(condition), pl.concat(tables), made)


def _sums(
    layer: int, k: int, ids: list[str], queries: Queries, inverses: np.ndarray
) -> pl.DataFrame:
    cell = queries.utterance * REPLICATES + queries.replicate
    counts = np.bincount(cell)
    used = counts.nonzero()[0]
    defined = ~np.isnan(inverses)
    return pl.DataFrame(
        {
            "layer": np.full(len(used), layer),
            "k": np.full(len(used), k),
            "utterance": pl.Series(ids).gather(used // REPLICATES),
            "replicate": used % REPLICATES,
            "queries": counts[used],
            "undefined": np.bincount(cell[~defined], minlength=len(counts))[used],
            "weight": np.bincount(cell, queries.weight * defined)[used],
            "inverse_sum": np.bincount(cell, queries.weight * np.nan_to_num(inverses))[used],
        }
    )
