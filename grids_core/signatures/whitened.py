"""Our signature extractor, which looks at what mel bands throw away.

A norm shows in how a perturbation is spread over samples, and shows best where speech is weakest.
So beside the spectrum with its level, the network hears three estimates of the perturbation, which
weigh each band by how quiet it is: as waves, and as the shape of each frame's distribution.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from grids_core.signatures.resnet import mean_and_deviation

FRAME, HOP = 256, 128
BINS = FRAME // 2 + 1
SMOOTHING = 2  # bins
WIDTH, WAVE_WIDTH = 96, 32
ESTIMATES, SHAPES = 3, 6


def power_and_estimates(waves: Tensor) -> tuple[Tensor, Tensor]:
    """[examples, bins, frames] in 16-bit steps, and [examples, estimates, samples] at level 1."""
    window, bins = torch.hann_window(FRAME).to(waves), torch.arange(BINS).to(waves)
    spectrum = torch.stft(waves * 2**15, FRAME, HOP, window=window, return_complex=True)
    power = spectrum.real.square() + spectrum.imag.square() + 1
    smooth = (-(((bins[:, None] - bins) / SMOOTHING) ** 2) / 2).clamp(min=-30).softmax(1) @ power
    beside = functional.pad(smooth, (1, 1), "replicate")
    smooth = (2 * smooth + beside[..., :-2] + beside[..., 2:]) / 4
    floor = smooth.amin(1, keepdim=True)
    share = floor / smooth
    # Whitening, and Wiener's filter for white noise at the frame's floor and at 6 dB above it.
    gains = torch.stack([share.sqrt(), share, (4 * share).clamp(max=1)], 1)
    filtered = (spectrum * floor.rsqrt())[:, None] * gains
    estimates = torch.istft(
        filtered.flatten(0, 1), FRAME, HOP, window=window, length=waves.shape[1]
    )
    return power, estimates.unflatten(0, (-1, ESTIMATES))


def _shapes(estimates: Tensor) -> Tensor:
    squares = (estimates * estimates).unfold(2, FRAME, HOP)
    squares = squares / (squares.mean(3, keepdim=True) + 1e-6)
    sizes = squares.sqrt()
    bulk = sizes.sqrt().mean(3), sizes.mean(3), (-4 * squares.clamp(max=10)).exp().mean(3)
    tails = (squares * sizes).mean(3), (squares * squares).mean(3), squares.amax(3)
    return torch.cat([*bulk, *(each.clamp(min=1).log() for each in tails)], 1)


class _Waves(nn.Module):
    """Two strided convolutions, as matrix products, which are several times faster on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(8 * ESTIMATES, WAVE_WIDTH)
        self.second = nn.Linear(4 * WAVE_WIDTH, WAVE_WIDTH)
        self.standardise = nn.BatchNorm1d(WAVE_WIDTH)

    def forward(self, estimates: Tensor) -> Tensor:
        whole = functional.pad(estimates[..., : estimates.shape[2] // HOP * HOP], (2, 2))
        x = self.first(whole.mT.contiguous().flatten(1).unfold(1, 8 * ESTIMATES, 4 * ESTIMATES))
        x = self.second(x.relu().view(len(x), -1, HOP // 16, 4 * WAVE_WIDTH)).relu().mean(2)
        frames: Tensor = self.standardise((x[:, 1:] + x[:, :-1]).mT)
        return frames


class WhitenedNet(nn.Module):
    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.dimensions = dimensions
        self.spectrum, self.shapes = (
            nn.Sequential(nn.BatchNorm1d(features), frame_layer(features, WIDTH // 2, 1))
            for features in (BINS // 2, ESTIMATES * SHAPES)
        )
        self.waves = _Waves()
        self.joined = frame_layer(WIDTH + WAVE_WIDTH, WIDTH, 1)
        self.body = nn.ModuleList(frame_layer(WIDTH, WIDTH, 3, dilation) for dilation in (1, 2))
        self.attention = nn.Conv1d(WIDTH, WIDTH, 1)
        self.embedding = nn.Sequential(
            nn.BatchNorm1d(3 * WIDTH), nn.Dropout(0.2), nn.Linear(3 * WIDTH, dimensions)
        )

    def forward(self, waves: Tensor) -> Tensor:
        power, estimates = power_and_estimates(waves)
        estimates = functional.pad(estimates, (HOP, HOP), "reflect")
        bands = functional.avg_pool2d(power[:, 1:], (2, 1)).log()
        views = self.spectrum(bands), self.shapes(_shapes(estimates)), self.waves(estimates)
        x = self.joined(torch.cat(views, 1))
        embedded: Tensor = self.embedding(attended(x, self.body, self.attention))
        return embedded


def frame_layer(before: int, after: int, size: int, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv1d(before, after, size, padding="same", dilation=dilation)
    return nn.Sequential(convolution, nn.ReLU(), nn.BatchNorm1d(after))


def attended(x: Tensor, body: nn.ModuleList, attention: nn.Module) -> Tensor:
    """A weak perturbation shows only in the pauses, which a plain mean would dilute."""
    for layer in body:
        x = x + layer(x)
    return torch.cat([(x * attention(x).softmax(2)).sum(2), mean_and_deviation(x)], 1)
