"""The speaker model under attack: a closed-set classifier, and a calibrated verifier."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from grids_core.attacks.classifier import Target
from grids_core.signatures.resnet import ThinResNet
from grids_core.signatures.xvector import SCALE, XVector

THRESHOLD = -math.log(0.05 / 0.95)  # for a prior of 0.05 that a trial is of one speaker
BFLOAT16_SLACK = 0.1  # in logits


@dataclass
class Victim:
    model: XVector
    slope: float  # from a cosine to a log-likelihood ratio
    offset: float

    def __post_init__(self) -> None:
        assert isinstance(self.model.network, ThinResNet)
        self.slack = BFLOAT16_SLACK * self.model.network.frozen().in_bfloat16
        self.model.requires_grad_(False)

    def as_classifier(self, waves: Tensor, speakers: list[str]) -> Target:
        labels = torch.tensor([self.model.classes.index(each) for each in speakers])

        def logits(waves: Tensor, _rows: Tensor) -> Tensor:
            return SCALE * self.model.cosines(self.model.network(waves))

        return Target(waves, labels.to(waves.device), logits, self.slack)

    def as_verifier(self, waves: Tensor, enrolled: Tensor, is_same: list[bool]) -> Target:
        def logits(waves: Tensor, rows: Tensor) -> Tensor:
            cosines = functional.cosine_similarity(self.model.network(waves), enrolled[rows])
            return functional.pad((self.slope * cosines + self.offset - THRESHOLD)[:, None], (1, 0))

        return Target(waves, torch.tensor(is_same, device=waves.device).long(), logits, self.slack)


def calibration(cosines: np.ndarray, is_same: np.ndarray) -> tuple[float, float]:
    """The slope and offset. With both kinds of trial weighted alike, log-odds are ratios."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    mean, deviation = float(cosines.mean()), float(cosines.std()) or 1
    scaled = (cosines[:, None] - mean) / deviation
    fitted = LogisticRegression(C=100, class_weight="balanced").fit(scaled, is_same)
    slope = fitted.coef_.item() / deviation
    return slope, fitted.intercept_.item() - slope * mean
