"""The extractor of signature models in format 1, which still open.

Each frame gives its spectrum, and the shape of the distribution of what linear prediction leaves
and of the first and second differences.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from grids_core.signatures.resnet import power_spectrum
from grids_core.signatures.whitened import attended, frame_layer

ORDER = 24  # of the linear prediction
WIDTH = 128
SHAPES = 7  # numbers that `_shape` gives


def frame_features(waves: Tensor) -> Tensor:
    """[examples, features, frames]"""
    power = power_spectrum(waves) + 1
    frames = functional.pad(waves * 2**15, (256, 256), mode="reflect").unfold(1, 512, 160)
    estimates = _prediction_error(frames, power), frames.diff(), frames.diff(n=2)
    return torch.cat([power.log(), *(_shape(each[..., 96:-96]) for each in estimates)], 1)


def _prediction_error(frames: Tensor, power: Tensor) -> Tensor:
    correlation = torch.fft.irfft(power.mT.double())[..., : ORDER + 1]
    lags = torch.arange(ORDER, device=frames.device)
    taps = torch.linalg.solve(correlation[..., (lags - lags[:, None]).abs()], correlation[..., 1:])
    whitening = torch.fft.rfft(functional.pad(-taps.float(), (1, 0), value=1), 512)
    error: Tensor = torch.fft.irfft(torch.fft.rfft(frames) * whitening)
    return error


def _shape(frames: Tensor) -> Tensor:
    level = (frames.square().mean(2) + 0.1).sqrt()
    sizes = frames.abs() / level[..., None]
    moments = (sizes.sqrt().mean(2), sizes.mean(2), sizes.pow(4).mean(2), sizes.amax(2))
    shares = (sizes < 0.3).float().mean(2), (sizes > 2).float().mean(2)
    return torch.stack([level.log(), *((each + 0.1).log() for each in moments), *shares], 1)


class ResidualNet(nn.Module):
    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.dimensions, features = dimensions, 257 + 3 * SHAPES
        self.spectrum, self.shapes = (
            frame_layer(257, WIDTH // 2, 1),
            frame_layer(3 * SHAPES, WIDTH // 2, 1),
        )
        self.standardise = nn.BatchNorm1d(features)
        self.body = nn.ModuleList(frame_layer(WIDTH, WIDTH, 3, dilation) for dilation in (1, 2, 4))
        self.attention = nn.Conv1d(WIDTH, WIDTH, 1)
        self.embedding = nn.Sequential(
            nn.BatchNorm1d(3 * WIDTH), nn.Dropout(0.2), nn.Linear(3 * WIDTH, dimensions)
        )

    def forward(self, waves: Tensor) -> Tensor:
        x = self.standardise(frame_features(waves))
        x = torch.cat([self.spectrum(x[:, :257]), self.shapes(x[:, 257:])], 1)
        embedded: Tensor = self.embedding(attended(x, self.body, self.attention))
        return embedded
