"""A monitor's folder: plain arrays and JSON, each with a format version."""

import json
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from grids_core.arrays import read_arrays, under, write_arrays
from grids_core.encoders.checkpoint import Checkpoint
from grids_core.errors import GridsError
from grids_core.files import write_text
from grids_core.monitor import MONITOR_FILE
from grids_core.monitor.harm import Harm
from grids_core.monitor.judge import Judge
from grids_core.monitor.threshold import Threshold
from grids_core.seeds import digest, wave_digest

FORMAT = 1
CALIBRATION_FILE = "calibration.json"


@dataclass(frozen=True)
class Fitted:
    judge: Judge
    harm: Harm
    evidence: np.ndarray
    checkpoint: dict[str, Any]  # name, revision, fingerprint, and the workflow's copy of it
    learnt_from: dict[str, Any]

    def save(self, folder: Path) -> None:
        parts = {
            f"{part}.{f.name}": getattr(each, f.name)
            for part, each in (("judge", self.judge), ("harm", self.harm))
            for f in fields(each)
        }
        arrays = {name: value for name, value in parts.items() if isinstance(value, np.ndarray)}
        description = {
            "checkpoint": self.checkpoint,
            "learnt_from": self.learnt_from,
            **_limits(self.judge),
        }
        write_arrays(
            folder / MONITOR_FILE, arrays | {"evidence": self.evidence}, description, FORMAT
        )

    def save_calibration(self, folder: Path) -> None:
        """In a file of its own, which the workflow never overwrites."""
        content = {
            "format": FORMAT,
            "monitor": wave_digest(self.judge.probes),
            **_limits(self.judge),
        }
        write_text(folder / CALIBRATION_FILE, json.dumps(content, indent=1))

    @classmethod
    def load(cls, folder: Path, *, calibrated: bool = True) -> "Fitted":
        if not (folder / MONITOR_FILE).is_file():
            found = sorted(str(each.parent) for each in folder.glob(f"*/{MONITOR_FILE}"))
            advice = (
                f"did you mean {found[0]}?"
                if found
                else "a study writes one to results/monitor/MODEL"
            )
            raise GridsError(f"{folder} holds no monitor; {advice}")
        arrays, about = read_arrays(folder / MONITOR_FILE, FORMAT)
        try:
            judge = Judge(
                **under(arrays, "judge."),
                threshold=Threshold(**about["threshold"]),
                strange_above=about["strange_above"],
            )
            fitted = cls(
                judge,
                Harm(**under(arrays, "harm.")),
                arrays["evidence"],
                about["checkpoint"],
                about["learnt_from"],
            )
        except (KeyError, TypeError) as error:
            raise GridsError(f"{folder / MONITOR_FILE} is not a monitor") from error
        file = folder / CALIBRATION_FILE
        return (
            replace(fitted, judge=_calibrated(judge, file))
            if calibrated and file.exists()
            else fitted
        )


def _limits(judge: Judge) -> dict[str, Any]:
    return {"threshold": asdict(judge.threshold), "strange_above": judge.strange_above}


def _calibrated(judge: Judge, file: Path) -> Judge:
    try:
        content = json.loads(file.read_bytes())
        if content["format"] <= FORMAT and content["monitor"] == wave_digest(judge.probes):
            return replace(
                judge,
                threshold=Threshold(**content["threshold"]),
                strange_above=content["strange_above"],
            )
        problem = "belongs to another fit of the monitor, or to a newer GRIDS"
    except (ValueError, KeyError, TypeError):
        problem = "is damaged"
    raise GridsError(f"{file} {problem}; run `grids calibrate` again, or delete it")


def fingerprint(checkpoint: Checkpoint) -> str:
    """Of a sample of every weight, less the one that transformers computes and so may round."""
    stored = sorted(
        name
        for name in checkpoint.weights
        if "pos_conv_embed" not in name and "masked_spec" not in name
    )
    return digest(
        [wave_digest(checkpoint.weights[name].flatten()[:256].numpy()) for name in stored]
    )
