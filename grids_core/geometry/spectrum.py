"""Global measures of a layer, to set beside the local one."""

import numpy as np
import torch

from grids_core.geometry.pool import Pool
from grids_core.hardware import exact_float32

SAMPLE_FRAMES = 1000  # for CKA
STRIP = 128  # columns of the covariance


@exact_float32()
def variances(pool: Pool) -> np.ndarray:
    """Along the principal axes of the frames as the model gave them, largest first."""
    products = torch.zeros(pool.width, pool.width, dtype=torch.float64, device=pool.device)
    for part in pool.parts:
        for rows in pool.load(part).split(4096):
            for start in range(0, pool.width, STRIP):  # eigvalsh reads the lower triangle alone
                strip = slice(start, start + STRIP)
                products[start:, strip] += rows[:, start:].T @ rows[:, strip]
    covariance = products * pool.scale * pool.scale[:, None] / pool.size
    return torch.linalg.eigvalsh(covariance.cpu()).flip(0).clamp(min=0).numpy()


def similarities(pool: Pool) -> np.ndarray:
    """Between the frames of a fixed sample, such that two such vectors' cosine is their linear CKA.

    They are centred as for the unbiased estimate of HSIC, without which few frames in many
    dimensions would always look alike.
    """
    chosen = np.sort(np.random.default_rng(0).permutation(pool.size)[:SAMPLE_FRAMES])
    frames = (pool.rows(torch.from_numpy(chosen).to(pool.device)) * pool.scale).double()
    count, products = len(frames), (frames @ frames.T).fill_diagonal_(0)
    sums = products.sum(0) / max(count - 2, 1)
    products += sums.sum() / (count - 1) - sums - sums[:, None]
    pairs = products.cpu().numpy()[np.triu_indices(count, 1)]
    scaled: np.ndarray = pairs / (pairs.std() or 1)
    return scaled.astype(np.float16)
