"""LID of every frame of one layer, beside other neighbour searches."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from benchmarks.machine import product_rate, timed
from grids_core.geometry.lid import estimate, pool_of
from grids_core.hardware import exact_float32

K = 200
WIDTH = 768
PEER_QUERIES = {"cpu": 2048, "cuda": 65_536}  # a flat search takes the same time for each query
FEWEST_QUERIES = 2048  # for which the search is the one that a whole layer gets
UTTERANCE = 350  # frames in a row
CHECKED = 3  # utterances


def synthetic_frames(count: int, late: bool, seed: int = 0) -> np.ndarray:
    """A curved 24-dimensional manifold. In a late layer, one frame in twenty nearly repeats."""
    random = torch.Generator().manual_seed(seed)
    axes = torch.randn(24, WIDTH, generator=torch.Generator().manual_seed(0)) / 4
    latent = torch.randn(count, 24, generator=random)
    if late:
        spots = torch.randint(max(count // 2000, 1), (len(latent[::20]),), generator=random)
        latent[::20] = latent[1::20][spots] + 3e-3 * latent[::20]
    return (latent @ axes).tanh_().numpy()


def brute_force(standardised: np.ndarray, rows: np.ndarray, device: torch.device) -> np.ndarray:
    """1 / LID, in float64."""
    queries = torch.from_numpy(standardised[rows]).to(device).double()
    parts = torch.from_numpy(standardised).split(16_384)
    radii = torch.cat([torch.cdist(queries, part.to(device).double()) for part in parts], 1)
    logs = radii.topk(K + 1, largest=False).values[:, 1:].log()
    return (logs[:, -1] - logs[:, :-1].mean(1)).cpu().numpy()


def peers(
    pool: np.ndarray, device: torch.device
) -> Iterator[tuple[str, int, Callable[[], object]]]:
    """Each one's name, number of queries and search. Building its index is not timed."""
    queries = pool[: PEER_QUERIES[device.type]]
    if importlib.util.find_spec("faiss"):
        import faiss

        index: faiss.Index = faiss.IndexFlatL2(pool.shape[1])
        if device.type == "cuda" and faiss.get_num_gpus():
            index = faiss.index_cpu_to_gpus_list(index, gpus=[0])
        if device.type == "cpu" or faiss.get_num_gpus():
            index.add(pool)
            yield "faiss flat", len(queries), partial(index.search, queries, K + 1)
    if device.type == "cuda":
        points = torch.from_numpy(pool[: len(pool) // 8 * 8]).to(device)
        norms, blocks = points.square().sum(1), points[: len(queries)].split(2048)

        @exact_float32()
        def flat(select: bool) -> None:
            for block in blocks:
                scores = (
                    torch.addmm(norms, block, points.T, alpha=-2) if select else block @ points.T
                )
                if select:
                    scores.topk(K + 1, largest=False)

        flat(True)
        yield "float32 products alone", len(queries), partial(flat, False)
        yield "torch flat float32", len(queries), partial(flat, True)
        return
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=K + 1, algorithm="brute").fit(pool)
    yield "scikit-learn", len(queries), partial(search.kneighbors, queries)
    if importlib.util.find_spec("skdim") and len(pool) <= 40_000:  # it has no way to take a sample
        from skdim.id import MLE

        yield "scikit-dimension", len(pool), partial(MLE().fit_transform_pw, pool, n_neighbors=K)


def lid_rows(
    device: torch.device, name: str, frames: np.ndarray, sample: int | None
) -> Iterator[dict[str, object]]:
    """With `sample`, GRIDS too is timed on so many queries. Its set-up counts once."""
    standardised = (frames - frames.mean(0, np.float64).astype(np.float32)) / frames.std(0)
    rate = product_rate(device, torch.float32)
    starts = UTTERANCE * np.random.default_rng(0).permutation(len(frames) // UTTERANCE)
    runs = starts[: max(CHECKED, (sample or 0) // UTTERANCE), None] + np.arange(UTTERANCE)
    asked = np.sort(runs, None) if sample else np.arange(len(frames))
    inverses: list[np.ndarray] = []

    def ours(asked: np.ndarray = asked) -> None:
        inverses.append(estimate(pool_of(frames, device, 8), asked, [K], "auto").inverses[:, 0])

    if device.type == "cuda":
        estimate(
            pool_of(frames[:30_000], device, 8), np.arange(10_000), [K], "auto"
        )  # loads the kernels
    first = 0.0
    for by, queries, search in (*peers(standardised, device), ("grids", len(asked), ours)):
        timing = timed(search, device)
        seconds = timing.seconds * len(frames) / queries
        if inverses and sample:
            few = timed(partial(ours, asked[:FEWEST_QUERIES]), device).seconds
            seconds = few + (timing.seconds - few) * (len(frames) - FEWEST_QUERIES) / (
                queries - FEWEST_QUERIES
            )
        first = first or seconds
        layer_error = utterance_error = frame_error = ""
        if inverses:
            found = inverses[0][np.searchsorted(asked, runs[:CHECKED])]
            truth = np.stack([brute_force(standardised, rows, device) for rows in runs[:CHECKED]])
            utterance_error = f"{np.abs(truth.mean(1) / found.mean(1) - 1).max():.1e}"
            layer_error = f"{abs(truth.mean() / found.mean() - 1):.1e}"
            frame_error = f"{np.abs(truth / found - 1).max():.1e}"
        yield {
            "work": f"lid {name} {len(frames)}",
            "by": by,
            "timed_queries": queries,
            "seconds": f"{seconds:.2f}",
            "speed_up": f"{first / seconds:.2f}",
            "peak_gb": f"{timing.peak_gb:.1f}",
            "float32_tflops": f"{rate / 1e12:.4g}",
            "share_of_rate": f"{2 * len(frames) * frames.size / seconds / rate:.2f}",
            "mean_error": layer_error,
            "worst_utterance_error": utterance_error,
            "worst_frame_error": frame_error,
        }
