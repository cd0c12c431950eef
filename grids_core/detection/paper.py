"""The paper's detector (its section 3.3.2): logistic regression on each layer's LID."""

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from grids_core.config import FOLDS


def out_of_fold_scores(
    features: np.ndarray, is_attack: np.ndarray, utterances: np.ndarray, *, c: float, seed: int
) -> np.ndarray:
    """Each row's log-odds from a classifier that saw no variant of its utterance."""
    classifier = make_pipeline(
        SimpleImputer(keep_empty_features=True),
        StandardScaler(),
        LogisticRegression(C=c, max_iter=1000),
    )
    folds = GroupKFold(FOLDS, shuffle=True, random_state=seed % 2**32)
    scores: np.ndarray = cross_val_predict(
        classifier, features, is_attack, groups=utterances, cv=folds, method="decision_function"
    )
    return scores
