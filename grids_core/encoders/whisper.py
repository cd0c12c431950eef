"""Whisper's encoder. It hears 30 s at a time, and the frames of the padding are left out."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from grids_core.arrays import under
from grids_core.encoders.checkpoint import Checkpoint
from grids_core.encoders.layers import LayerNorm
from grids_core.encoders.layout import Layout, join
from grids_core.encoders.network import Network
from grids_core.encoders.transformer import Block
from grids_core.units import FRAME_SAMPLES, MIN_SAMPLES

FOURIER_SAMPLES, HOP = 400, 160


class WhisperNetwork(Network):
    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        self.architecture = architecture = checkpoint.architecture
        self.device, self.dtype = device, dtype
        self.weights = weights = {name: w.to(device) for name, w in checkpoint.weights.items()}
        self.positions = weights["embed_positions.weight"]
        self.blocks = [
            Block(architecture, under(weights, f"layers.{index}."), dtype, torch.float32)
            for index in range(architecture.layers)
        ]
        self.final_norm = LayerNorm(weights, "layer_norm", torch.float32)

    def hidden_states(self, waves: Tensor, layout: Layout) -> Iterator[Tensor]:
        frames = len(self.positions)
        counts = [-(-each // frames) for each in layout.frames]
        span = frames * FRAME_SAMPLES
        padded = functional.pad(waves, (0, max(counts) * span - waves.shape[1]))
        pieces = [row[: n * span].view(n, span) for row, n in zip(padded, counts, strict=True)]
        x = self._log_mel(torch.cat(pieces))
        for name, stride in (("conv1", 1), ("conv2", 2)):
            weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
            x = functional.gelu(functional.conv1d(x, weight, bias, stride, padding=1))
        x = (x.mT + self.positions).flatten(0, 1)

        whole = self.layout([span - FRAME_SAMPLES + MIN_SAMPLES] * sum(counts))
        starts = (torch.tensor([0, *counts]).cumsum(0) * frames).to(self.device)
        rows = join(
            [
                starts[group.members, None]
                + torch.arange(group.is_speech.shape[1], device=self.device)
                for group in layout.groups
            ]
        ).clamp(max=len(x) - 1)
        for block in self.blocks:
            x = block(x, whole, None)
            yield self.final_norm(x[rows]) if block is self.blocks[-1] else x[rows]

    def _log_mel(self, pieces: Tensor) -> Tensor:
        window = torch.hann_window(FOURIER_SAMPLES, device=self.device)
        spectrum = torch.stft(pieces, FOURIER_SAMPLES, HOP, window=window, return_complex=True)
        power = torch.view_as_real(spectrum[..., :-1]).square().sum(-1)
        logs = (self.weights["mel_filters"] @ power).clamp(min=1e-10).log10()
        return (logs.maximum(logs.amax((1, 2), keepdim=True) - 8) + 4) / 4
