"""The recogniser as users see it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from grids_core.encoders import batching
from grids_core.encoders.checkpoint import Checkpoint
from grids_core.encoders.network import Network
from grids_core.encoders.whisper import WhisperNetwork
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
            kind = WhisperNetwork if checkpoint.architecture.is_whisper else Network
            self._networks[key] = kind(checkpoint, self.device, dtype)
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

        def run(members: list[np.ndarray]) -> list[Encoded]:
            hidden, logits = self._forward(self.layers, members, keep_on="cpu")
            if self.layers is not self.recogniser and self.recogniser.vocabulary:
                _, logits = self._forward(self.recogniser, members)
            return [
                Encoded(states.numpy(), self._text(each))
                for states, each in zip(hidden, logits, strict=True)
            ]

        return self._in_batches(waves, run)

    def transcribe(self, waves: Sequence[ArrayLike]) -> list[str]:
        if self.recogniser.vocabulary is None:
            raise GridsError(f"{self.recogniser.name} has no CTC head, so it cannot transcribe")
        logits = dict(
            self._in_batches(waves, lambda members: self._forward(self.recogniser, members)[1])
        )
        return [self._text(logits[index]) or "" for index in range(len(waves))]

    def states(self, waves: Sequence[ArrayLike]) -> Iterator[tuple[int, Tensor, np.ndarray]]:
        """Each index, with the recogniser's own hidden states on its device, and its logits."""

        def run(members: list[np.ndarray]) -> list[tuple[Tensor, np.ndarray]]:
            return list(
                zip(*self._forward(self.recogniser, members, keep_on=self.device), strict=True)
            )

        return ((index, *found) for index, found in self._in_batches(waves, run))

    def _text(self, logits: np.ndarray) -> str | None:
        vocabulary = self.recogniser.vocabulary
        return vocabulary.decode(logits.argmax(1).tolist()) if vocabulary else None

    def _in_batches(
        self, waves: Sequence[ArrayLike], run: Callable[[list[np.ndarray]], list[batching.Result]]
    ) -> Iterator[tuple[int, batching.Result]]:
        checked = batching.checked_waves(waves)
        for batch in batching.batches(list(map(len, checked)), self.batch_seconds):
            found = batching.within_memory(lambda some: run([checked[i] for i in some]), batch)
            yield from zip(batch, found, strict=True)

    @torch.no_grad()
    @exact_float32()
    def _forward(
        self,
        checkpoint: Checkpoint,
        waves: list[np.ndarray],
        keep_on: str | torch.device | None = None,
    ) -> tuple[list[Tensor], list[np.ndarray]]:
        """Hidden states, if they are kept on some device, and logits, if there is a head."""
        network, shape = self.network(checkpoint), checkpoint.architecture
        layout = network.layout(list(map(len, waves)))
        is_speech = torch.cat([group.is_speech.flatten() for group in layout.groups])
        speech_rows = is_speech.nonzero()[:, 0]
        kept = torch.empty(
            shape.layers if keep_on else 0, len(speech_rows), shape.width, device=keep_on
        )
        states = network.hidden_states(batching.padded(waves, self.device), layout)
        for layer, rows in enumerate(states):
            if keep_on:
                kept[layer] = rows[speech_rows]
        logits = (network.logits(rows) if checkpoint.vocabulary else rows[:, :0])[speech_rows].cpu()
        return list(kept.split(layout.frames, 1)), [
            each.numpy() for each in logits.split(layout.frames)
        ]


def load_encoder(
    checkpoint: str | Path,
    encoder: str | Path | None = None,
    *,
    device: str | torch.device = "auto",
    precision: str = "auto",
    batch_seconds: float | None = None,
) -> Encoder:
    """Load a wav2vec 2.0, WavLM, HuBERT or Whisper checkpoint by hub name or folder.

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
