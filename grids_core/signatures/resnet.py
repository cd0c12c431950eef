"""The x-vector network of the published recipe: log-mel bands into a Thin-ResNet34."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchaudio.functional import melscale_fbanks

from grids_core.units import SAMPLE_RATE

BANDS = 80
STAGES = (3, 16), (4, 32), (6, 64), (3, 128)  # blocks and channels
MEAN_REACH = 150  # frames


def power_spectrum(waves: Tensor) -> Tensor:
    """[examples, 257, frames]: 25 ms every 10 ms, in units of one 16-bit step."""
    window = torch.hann_window(400, device=waves.device)
    spectrum = torch.stft(waves * 2**15, 512, 160, 400, window, return_complex=True)
    return spectrum.real.square() + spectrum.imag.square()


def mean_and_deviation(x: Tensor) -> Tensor:
    """Over the last axis."""
    variance, mean = torch.var_mean(x, -1, correction=0)
    return torch.cat([mean, variance.clamp(min=1e-5).sqrt()], 1)


class ThinResNet(nn.Module):
    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.dimensions, self.in_bfloat16 = dimensions, False
        self.filters = nn.Buffer(melscale_fbanks(257, 20, 7600, BANDS, SAMPLE_RATE).T.contiguous())
        layers: list[nn.Module] = [_Convolution(1, 16, 3, 1), nn.ReLU(inplace=True)]
        channels = 16
        for blocks, width in STAGES:
            for _ in range(blocks):
                layers.append(_Block(channels, width))
                channels = width
        self.body = nn.Sequential(*layers)
        self.body.to(memory_format=torch.channels_last)
        pooled = 2 * channels * BANDS // 8
        self.embedding = nn.Sequential(nn.BatchNorm1d(pooled), nn.Linear(pooled, dimensions))

    def forward(self, waves: Tensor) -> Tensor:
        bands = (self.filters @ power_spectrum(waves) + 1).log()
        frames = torch.arange(bands.shape[2], device=waves.device)
        first, last = (
            (frames - MEAN_REACH).clamp(min=0),
            (frames + MEAN_REACH + 1).clamp(max=len(frames)),
        )
        sums = functional.pad(bands.cumsum(2), (1, 0))
        image = (bands - (sums[..., last] - sums[..., first]) / (last - first))[:, None]
        # What gives a gradient may be rounded; what is judged or stored never is.
        with torch.autocast("cpu", enabled=self.in_bfloat16 and torch.is_grad_enabled()):
            x = self.body(image.contiguous(memory_format=torch.channels_last))
        embedded: Tensor = self.embedding(mean_and_deviation(x.flatten(1, 2).float()))
        return embedded

    def frozen(self) -> "ThinResNet":
        """For attacks: each batch norm is folded into its convolution, for good."""
        self.eval()
        for module in list(self.modules()):
            if isinstance(module, _Convolution):
                layers: Any = module
                module[0], module[1] = fuse_conv_bn_eval(*layers), nn.Identity()
        self.to(memory_format=torch.channels_last)
        return self.requires_grad_(False)


class _Convolution(nn.Sequential):
    def __init__(self, before: int, after: int, size: int, stride: int) -> None:
        convolution = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(after))


class _Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.first = _Convolution(before, after, 3, after // before)
        self.second = _Convolution(after, after, 3, 1)
        self.shortcut = nn.Identity() if before == after else _Convolution(before, after, 1, 2)
        nn.init.zeros_(self.second.get_parameter("1.weight"))  # a block starts as its shortcut

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()
        return out
