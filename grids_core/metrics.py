"""Scores of a detector. A higher score means "attack"."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve


def detection_metrics(is_attack: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    false_alarms, hits, _ = roc_curve(is_attack, scores, drop_intermediate=False)
    return {
        "auroc": float(roc_auc_score(is_attack, scores)),
        "auprc": float(average_precision_score(is_attack, scores)),
        "fpr_at_95": float(false_alarms[np.argmax(hits >= 0.95)]),
    }
