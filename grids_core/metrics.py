"""Scores of a detector, and intervals over speakers. A higher score means "attack"."""

from collections.abc import Sequence

import numpy as np

from grids_core.seeds import generator

DRAWS = 400


def speaker_weights(speakers: Sequence[str] | np.ndarray, seed: int) -> np.ndarray:
    """[1 + draws, rows]: ones, then how often each row's speaker is in a bootstrap sample."""
    names, index = np.unique(np.asarray(speakers), return_inverse=True)
    chances = np.full(len(names), 1 / len(names))
    counts = generator(seed, "bootstrap").multinomial(len(names), chances, DRAWS)
    if len(names) < 2:  # one speaker gives no interval
        counts[:] = 0
    return np.vstack([np.ones(len(names)), counts])[:, index]


def interval(estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The central 95 % of the bootstrap's estimates, which follow the true one on axis 0."""
    ordered, defined = np.sort(estimates[1:], axis=0), (~np.isnan(estimates[1:])).sum(0)
    low, high = (
        np.take_along_axis(ordered, np.rint(share * (defined - 1)).astype(int)[None], 0)[0]
        for share in (0.025, 0.975)
    )
    return low, high


def with_interval(name: str, estimates: np.ndarray) -> dict[str, float]:
    low, high = interval(estimates)
    return {name: float(estimates[0]), f"{name}_low": float(low), f"{name}_high": float(high)}


@np.errstate(invalid="ignore")
def weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of `weights`, over the values that are not NaN."""
    known = ~np.isnan(values)
    means: np.ndarray = weights[:, known] @ values[known] / weights[:, known].sum(1)
    return means


@np.errstate(invalid="ignore", divide="ignore")
def correlation(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pearson's, along the last axis; NaN where either is constant."""
    known = ~np.isnan(x + y)
    weights = weights * known / (weights * known).sum(-1, keepdims=True)
    x, y = (np.where(known, each, 0) for each in (x, y))
    x, y = (each - (weights * each).sum(-1, keepdims=True) for each in (x, y))
    spread = np.sqrt((weights * x * x).sum(-1) * (weights * y * y).sum(-1))
    return np.where(spread > 1e-12, (weights * x * y).sum(-1) / spread, np.nan)


@np.errstate(invalid="ignore")
def roc(
    is_attack: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[draws, thresholds] of false-alarm rate, hit rate and precision, from no alarm on."""
    order = np.argsort(-scores, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    alarms, hits = (
        np.pad((weights[:, order] * kind[order]).cumsum(1)[:, ends], ((0, 0), (1, 0)))
        for kind in (is_attack == 0, is_attack != 0)
    )
    return alarms / alarms[:, -1:], hits / hits[:, -1:], hits / np.maximum(hits + alarms, 1e-9)


def detection_metrics(
    is_attack: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    alarms, hits, precision = roc(is_attack, scores, weights)
    enough = np.argmax(hits >= 0.95, axis=1)
    fpr = np.take_along_axis(alarms + 0 * hits, enough[:, None], 1)[:, 0]
    return (
        with_interval("auroc", np.trapezoid(hits, alarms))
        | with_interval("auprc", (np.diff(hits) * precision[:, 1:]).sum(1))
        | with_interval("fpr_at_95", fpr)
    )


def equal_error_rate(is_target: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of `weights`, where the ROC curve crosses the diagonal of equal errors."""
    curves = (
        roc(is_target, scores, part) for part in np.array_split(weights, len(weights) // 20 + 1)
    )
    return np.array(
        [
            np.interp(1, alarm + hit, alarm) if np.isfinite(alarm + hit).all() else np.nan
            for alarms, hits, _ in curves
            for alarm, hit in zip(alarms, hits, strict=True)
        ]
    )
