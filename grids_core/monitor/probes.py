"""Ridge regression in its dual form, which gives held-out predictions cheaply."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

PENALTY = 0.1


@dataclass(frozen=True)
class Scaling:
    """To features of zero mean whose squares sum to about 1."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> "Scaling":
        x = x.astype(np.float32)
        deviation = x.std(0)
        floor = max(1e-3 * float(np.median(deviation)), 1e-6)
        return cls(
            x.mean(0),
            (np.where(deviation > floor, deviation, np.inf) * x.shape[1] ** 0.5).astype(np.float32),
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        scaled: np.ndarray = (x.astype(np.float32) - self.mean) / self.scale
        return scaled


class Ridge:
    """On a kernel matrix, to which 1 is added for the intercept."""

    def __init__(self, kernel: np.ndarray, targets: np.ndarray, penalty: float = PENALTY) -> None:
        system = kernel.astype(np.float64) + 1
        system[np.diag_indices_from(system)] += penalty
        self._inverse = linalg.inv(system, overwrite_a=True, check_finite=False, assume_a="pos")
        self.coefficients: np.ndarray = self._inverse @ targets
        self._targets = targets

    def without(self, rows: np.ndarray) -> np.ndarray:
        """The coefficients of a fit that lacks `rows`."""
        remaining: np.ndarray = self.coefficients - self._inverse[rows].T @ self._held_out_errors(
            rows
        )
        return remaining

    def by_fold(self, folds: np.ndarray) -> np.ndarray:
        """Each row's prediction by a fit that lacks its fold."""
        predicted = self._targets.astype(np.float64)
        for fold in np.unique(folds):
            predicted[folds == fold] -= self._held_out_errors(np.flatnonzero(folds == fold))
        return predicted

    def _held_out_errors(self, rows: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self._inverse[np.ix_(rows, rows)], self.coefficients[rows])

    def affine(self, scaled: np.ndarray, scaling: Scaling) -> np.ndarray:
        """If the kernel was that of `scaled`: the raw features' weights, then the intercept."""
        weights = (self.coefficients.T @ scaled / scaling.scale).T
        intercept = self.coefficients.sum(0) - scaling.mean @ weights
        return np.concatenate([weights, intercept[None]]).astype(np.float32)


def apply(affine: np.ndarray, x: np.ndarray) -> np.ndarray:
    result: np.ndarray = x.astype(np.float32) @ affine[:-1] + affine[-1]
    return result


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squares: np.ndarray = (
        np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * (a @ b.T)
    )
    return squares
