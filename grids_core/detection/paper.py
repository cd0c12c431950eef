"""The paper's detector (its section 3.3.2): logistic regression on each layer's LID."""

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, PredefinedSplit, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from grids_core.config import FOLDS


def classifier(c: float) -> Pipeline:
    return make_pipeline(
        SimpleImputer(keep_empty_features=True),
        StandardScaler(),
        LogisticRegression(C=c, max_iter=1000),
    )


def utterance_folds(utterances: np.ndarray, seed: int) -> np.ndarray:
    """Each row's fold. The variants of one utterance share theirs."""
    folds, splitter = (
        np.empty(len(utterances), int),
        GroupKFold(FOLDS, shuffle=True, random_state=seed % 2**32),
    )
    for fold, (_, rows) in enumerate(splitter.split(utterances, groups=utterances)):
        folds[rows] = fold
    return folds


def out_of_fold_scores(
    features: np.ndarray, is_attack: np.ndarray, folds: np.ndarray, *, c: float
) -> np.ndarray:
    """Each row's log-odds from a classifier that saw nothing of its fold."""
    scores: np.ndarray = cross_val_predict(
        classifier(c), features, is_attack, cv=PredefinedSplit(folds), method="decision_function"
    )
    return scores
