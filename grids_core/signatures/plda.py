"""Two-covariance PLDA: are two signatures of one class?"""

from dataclasses import dataclass

import numpy as np

SHRINKAGE = 0.02  # of the within-class covariance, towards a sphere


@dataclass(frozen=True)
class Plda:
    """On axes where each class has unit variance, and class means have variances `between`."""

    centre: np.ndarray
    axes: np.ndarray
    between: np.ndarray

    @classmethod
    def fit(
        cls, embeddings: np.ndarray, labels: np.ndarray, rank: int | None, floor: float = 0
    ) -> "Plda":
        """`floor` lets classes that were never seen differ along axes where the known do not."""
        x = _unit(embeddings)
        _, index = np.unique(labels, return_inverse=True)
        means = np.stack([x[index == each].mean(0) for each in range(index.max() + 1)])
        centre, residuals = means.mean(0), x - means[index]
        within = residuals.T @ residuals / len(x)
        width = len(within)
        shrinkage = max(SHRINKAGE, width / (width + len(x)))
        within += shrinkage * (np.eye(width) * (np.trace(within) / width + 1e-9) - within)
        whitening = np.linalg.inv(np.linalg.cholesky(within)).T
        spread = (means - centre) @ whitening
        between, turn = np.linalg.eigh(spread.T @ spread / len(means))
        kept = slice(-(rank or width), None)
        return cls(centre, (whitening @ turn)[:, kept], between[kept].clip(min=floor))

    def project(self, embeddings: np.ndarray) -> np.ndarray:
        projected: np.ndarray = (_unit(embeddings) - self.centre) @ self.axes
        return projected

    def ratios(self, means: np.ndarray, counts: np.ndarray, points: np.ndarray) -> np.ndarray:
        """[points, classes] log-likelihood ratios of "in this class" to "in another".

        Each class is given by the mean of `counts` projected examples.
        """
        belief = self.between / (1 + counts[:, None] * self.between)  # its mean's variance
        expected, variance = counts[:, None] * belief * means, 1 + belief
        inside = (
            points**2 @ (1 / variance).T
            - 2 * points @ (expected / variance).T
            + (expected**2 / variance + np.log(variance)).sum(1)
        )
        outside = (points**2 / (1 + self.between) + np.log1p(self.between)).sum(1, keepdims=True)
        ratios: np.ndarray = (outside - inside) / 2
        return ratios

    def classes(
        self, embeddings: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their names, and the means and counts that `ratios` takes."""
        names, counts = np.unique(labels, return_counts=True)
        points = self.project(embeddings)
        return names, np.stack([points[labels == name].mean(0) for name in names]), counts


def novelty(ratios: np.ndarray) -> np.ndarray:
    """Higher where no known class fits."""
    scores: np.ndarray = np.log(ratios.shape[1]) - np.logaddexp.reduce(ratios, axis=1)
    return scores


def _unit(embeddings: np.ndarray) -> np.ndarray:
    x = embeddings.astype(np.float64)
    unit: np.ndarray = x / np.linalg.norm(x, axis=1, keepdims=True)
    return unit
