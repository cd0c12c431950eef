"""A trained signature model, as users load it: to name attacks, compare them and enrol new ones."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from grids_core.arrays import read_arrays, under, write_arrays
from grids_core.encoders.batching import checked_waves
from grids_core.errors import GridsError
from grids_core.hardware import exact_float32, pick_device
from grids_core.seeds import wave_digest
from grids_core.signatures import MODEL_FILE
from grids_core.signatures.classes import TASKS
from grids_core.signatures.plda import Plda, novelty
from grids_core.signatures.xvector import XVector

FORMAT = 2  # 1 has another network
UNKNOWN_SHARE = 0.05  # of held-out known attacks that are called unknown
LEAST_EXAMPLES = 5


@dataclass(frozen=True)
class Signature:
    algorithm: str  # the likeliest of the trained and enrolled classes
    threat_model: str | None  # None for an enrolled class
    snr: str  # the middle of a 10 dB bin, or "benign"
    novelty: float  # higher where no class fits
    unknown_attack: bool


def save_signatures(
    folder: Path,
    extractors: dict[str, XVector],
    plda: Plda,
    classes: tuple[np.ndarray, np.ndarray, np.ndarray],
    held_out: np.ndarray,
) -> None:
    """`held_out` are algorithm embeddings of known attacks, which set the novelty threshold."""
    names, means, counts = classes
    scores = novelty(plda.ratios(means, counts, plda.project(held_out)))
    arrays = {f"plda.{name}": array for name, array in asdict(plda).items()}
    for task, extractor in extractors.items():
        arrays |= extractor.arrays(f"{task}.")
    description = {
        "extractors": {task: extractor.description() for task, extractor in extractors.items()},
        "classes": names.tolist(),
        "unknown_above": float(np.quantile(scores, 1 - UNKNOWN_SHARE, method="higher")),
    }
    write_arrays(
        folder / MODEL_FILE, arrays | {"means": means, "counts": counts}, description, FORMAT
    )


class Signatures:
    """The folder that the target `signatures` wrote, with any classes enrolled in it since."""

    def __init__(self, folder: str | Path, *, device: str | torch.device = "auto") -> None:
        self.folder = Path(folder)
        if not (self.folder / MODEL_FILE).is_file():
            raise GridsError(
                f"{self.folder} has no {MODEL_FILE}; the workflow's target `signatures` makes one"
            )
        arrays, description = read_arrays(self.folder / MODEL_FILE, FORMAT)
        self._extractors = {
            task: XVector(**description["extractors"][task])
            .take(arrays, f"{task}.")
            .to(pick_device(device))
            for task in TASKS
        }
        self._plda, self._unknown_above = (
            Plda(**under(arrays, "plda.")),
            description["unknown_above"],
        )
        self._identity = wave_digest(self._plda.axes)
        self._trained: list[str] = description["classes"]
        self._classes = dict(
            zip(self._trained, zip(arrays["means"], arrays["counts"], strict=True), strict=True)
        )
        self._outdated = []
        for file in sorted(self.folder.glob("enrolled/*.safetensors")):
            enrolled, about = read_arrays(file, FORMAT)
            if about["model"] == self._identity:
                self._classes[file.stem] = enrolled["mean"], about["count"]
            else:
                self._outdated.append(file)

    @property
    def classes(self) -> list[str]:
        return list(self._classes)

    def check_enrolled(self) -> None:
        if self._outdated:
            raise GridsError(
                f"{self._outdated[0]} was enrolled before the model was trained anew; "
                "enrol that class again, or delete the file"
            )

    def identify(self, waves: Sequence[ArrayLike]) -> list[Signature]:
        self.check_enrolled()
        means, counts = map(np.array, zip(*self._classes.values(), strict=True))
        ratios = self._plda.ratios(means, counts, self._points(waves))
        # The threshold was set among the trained classes; more classes must not move it.
        novelties = novelty(ratios) + np.log(len(self._trained) / len(counts))
        names = [self.classes[index] for index in ratios.argmax(1)]
        threats, snrs = self._classify("threat", waves), self._classify("snr", waves)
        return [
            Signature(
                name,
                threat if name in self._trained else None,
                snr,
                score,
                score > self._unknown_above,
            )
            for name, threat, snr, score in zip(
                names, threats, snrs, novelties.tolist(), strict=True
            )
        ]

    def compare(self, first: ArrayLike, second: ArrayLike) -> float:
        """The natural log of how much likelier the two are if they carry one algorithm."""
        points = self._points([first, second])
        return float(self._plda.ratios(points[:1], np.ones(1), points[1:]).item())

    def enrol(self, name: str, waves: Sequence[ArrayLike]) -> None:
        """Add a class from examples of it, about 20, and save it in the folder."""
        if not re.fullmatch(r"\w[\w.-]*", name) or name in self._trained:
            raise GridsError(
                f"{name!r} cannot name a new class; use letters, digits, '_', '-' and '.', "
                f"and none of {', '.join(self._trained)}"
            )
        if len(waves) < LEAST_EXAMPLES:
            raise GridsError(
                f"a class needs {LEAST_EXAMPLES} examples, and better 20, not {len(waves)}"
            )
        mean, file = self._points(waves).mean(0), self.folder / "enrolled" / f"{name}.safetensors"
        write_arrays(file, {"mean": mean}, {"model": self._identity, "count": len(waves)}, FORMAT)
        self._classes[name] = mean, len(waves)
        self._outdated = [each for each in self._outdated if each != file]

    @exact_float32()
    def _points(self, waves: Sequence[ArrayLike]) -> np.ndarray:
        embeddings = self._extractors["algorithm"].embed(checked_waves(waves))
        return self._plda.project(embeddings.cpu().numpy())

    @exact_float32()
    def _classify(self, task: str, waves: Sequence[ArrayLike]) -> list[str]:
        extractor = self._extractors[task]
        best = extractor.cosines(extractor.embed(checked_waves(waves))).argmax(1)
        return [extractor.classes[index] for index in best.tolist()]
