"""The recogniser as users see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from grids_core.encoders import batching
from grids_core.encoders.checkpoint import Checkpoint
from grids_core.encoders.network import Network
from grids_core.errors import GridsError
from grids_core.hardware import device_name, exact_float32, pick_attack_precision, pick_device


@dataclass(frozen=True)
class Encoded:
    hidden: np.ndarray  # [layers, frames, width], float32: each transformer block's output
    text: str | None  # the greedy transcript; None if the checkpoint has no CTC head


class Encoder:
    """A frozen speech model. It measures in float32, and is attacked in `attack_precision`.

    `recogniser` gives transcripts and the CTC loss. `layers` gives hidden states and the MSE loss,
    and is the same checkpoint unless another is named.
    """

    def __init__(
        self,
        recogniser: Checkpoint,
        layers: Checkpoint | None = None,
        *,
        device: str | torch.device = "auto",
        precision: str = "auto",
        batch_seconds: float | None = None,
    ) -> None:
        self.recogniser, self.layers = recogniser, layers or recogniser
        self.device = pick_device(device)
        self.attack_precision = pick_attack_precision(self.device, precision)
        self.batch_seconds = batch_seconds or batching.default_batch_seconds(
            self.layers.architecture, self.device
        )
        self._networks: dict[tuple[int, torch.dtype], Network] = {}

    def network(self, checkpoint: Checkpoint, dtype: torch.dtype = torch.float32) -> Network:
        key = id(checkpoint), dtype
        if key not in self._networks:
            self._networks[key] = Network(checkpoint, self.device, dtype)
        return self._networks[key]

    def describe(self, dtype: torch.dtype = torch.float32) -> dict[str, object]:
        """What a stored result should say about the model and hardware that made it."""
        return {
            "checkpoints": {each.name: each.revision for each in (self.recogniser, self.layers)},
            "device": device_name(self.device),
            "precision": str(dtype).removeprefix("torch."),
            "batch_seconds": self.batch_seconds,
        }

    def encode(self, waves: Sequence[ArrayLike]) -> list[Encoded]:
        """Hidden states and transcripts of 16 kHz waves of any lengths, in the same order."""
        found = dict(self.stream(waves))
        return [found[index] for index in range(len(waves))]

    def stream(self, waves: Sequence[ArrayLike]) -> Iterator[tuple[int, Encoded]]:
        """As `encode`, but each result comes with its index as soon as its batch is done."""
        checked = batching.checked_waves(waves)

        def run(batch: list[int]) -> list[Encoded]:
            members = [checked[index] for index in batch]
            hidden, texts = self._forward(self.layers, members, keep_layers=True)
            if self.layers is not self.recogniser:
                _, texts = self._forward(self.recogniser, members, keep_layers=False)
            return list(map(Encoded, hidden, texts))

        for batch in batching.batches(list(map(len, checked)), self.batch_seconds):
            yield from zip(batch, batching.within_memory(run, batch), strict=True)

    def transcribe(self, waves: Sequence[ArrayLike]) -> list[str]:
        if self.recogniser.vocabulary is None:
            raise GridsError(f"{self.recogniser.name} has no CTC head, so it cannot transcribe")
        checked = batching.checked_waves(waves)

        def run(batch: list[int]) -> list[str | None]:
            return self._forward(self.recogniser, [checked[i] for i in batch], keep_layers=False)[1]

        texts = [""] * len(checked)
        for batch in batching.batches(list(map(len, checked)), self.batch_seconds):
            for index, text in zip(batch, batching.within_memory(run, batch), strict=True):
                texts[index] = text or ""
        return texts

    @torch.no_grad()
    @exact_float32()
    def _forward(
        self, checkpoint: Checkpoint, waves: list[np.ndarray], *, keep_layers: bool
    ) -> tuple[list[np.ndarray], list[str | None]]:
        network, shape = self.network(checkpoint), checkpoint.architecture
        layout = network.layout(list(map(len, waves)))
        is_speech = torch.cat([group.is_speech.flatten() for group in layout.groups])
        speech_rows = is_speech.nonzero()[:, 0]
        kept = torch.empty(shape.layers * keep_layers, len(speech_rows), shape.width)
        states = network.hidden_states(batching.padded(waves, self.device), layout)
        for layer, rows in enumerate(states):
            if keep_layers:
                kept[layer] = rows[speech_rows]
        hidden = [part.numpy() for part in kept.split(layout.frames, 1)]
        if checkpoint.vocabulary is None:
            return hidden, [None] * len(waves)
        paths = network.logits(rows).argmax(1)[speech_rows].cpu().split(layout.frames)
        return hidden, [checkpoint.vocabulary.decode(path.tolist()) for path in paths]


def load_encoder(
    checkpoint: str | Path,
    encoder: str | Path | None = None,
    *,
    device: str | torch.device = "auto",
    precision: str = "auto",
    batch_seconds: float | None = None,
) -> Encoder:
    """Load a wav2vec 2.0, WavLM or HuBERT checkpoint by hub name or folder.

    `encoder` names another checkpoint for hidden states and the MSE attack. `precision` is that
    of attacks; hidden states and transcripts are always computed in float32.
    """
    from grids_core.encoders.pretrained import read_pretrained  # slow to import

    return Encoder(
        read_pretrained(checkpoint),
        read_pretrained(encoder) if encoder else None,
        device=device,
        precision=precision,
        batch_seconds=batch_seconds,
    )
