"""A fitted monitor with its recogniser, as users load it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from grids_core.encoders.checkpoint import Checkpoint
from grids_core.encoders.encoder import Encoder
from grids_core.errors import GridsError
from grids_core.hardware import release_freed_memory
from grids_core.monitor.judge import UNFAMILIAR_SHARE
from grids_core.monitor.listening import hear
from grids_core.monitor.result import Gathering, Scanned
from grids_core.monitor.stored import Fitted, fingerprint
from grids_core.monitor.threshold import Threshold, upper_bound
from grids_core.monitor.windows import CUT_SECONDS, Recording, windows
from grids_core.units import SAMPLE_RATE

LEAST_RECORDINGS = 10  # to calibrate on


class Monitor:
    """`folder` is a study's results/monitor/MODEL, or a copy of it.

    `checkpoint` says where the recogniser is now, if its folder has moved. With `calibrated`
    false, the thresholds are the study's, whatever `calibrate` has saved since.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        checkpoint: str | Path | None = None,
        device: str | torch.device = "auto",
        calibrated: bool = True,
    ) -> None:
        self.folder = Path(folder)
        self.fitted = Fitted.load(self.folder, calibrated=calibrated)
        self.encoder = Encoder(self._recogniser(checkpoint), device=device)
        self._threads = ThreadpoolController().select(prefix="libscipy_openblas")

    @property
    def threshold(self) -> float:
        return self.fitted.judge.threshold.level

    def scan(self, recording: Recording) -> Scanned:
        """A file of any supported format, or a float array at 16 kHz."""
        (found,) = self.scan_all([recording])
        if isinstance(found, GridsError):
            raise found
        return found

    def scan_all(
        self, recordings: Iterable[Recording], on_audio: Callable[[float], object] = lambda _: None
    ) -> Iterator[Scanned | GridsError]:
        """For each in turn, its result or why it has none. They share batches, and nothing else."""
        for found in self._gather(recordings, on_audio):
            yield found if isinstance(found, GridsError) else found.result()

    def calibrate(
        self,
        recordings: Iterable[Recording],
        false_alarms: float = 0.01,
        on_audio: Callable[[float], object] = lambda _: None,
    ) -> None:
        """Set the thresholds by benign recordings of the kind that will be scanned."""
        if not 0 < false_alarms < 0.5:
            raise GridsError(f"the false-alarm rate is {false_alarms}; give a share, such as 0.01")
        spans, problems, independent = [], [], 0
        for found in self._gather(recordings, on_audio):
            if isinstance(found, GridsError):
                problems.append(str(found))
            else:
                spans.append(found.spans)
                independent += len(found.texts)
        if problems:
            raise GridsError("\n  ".join(["some recordings cannot be used:", *problems]))
        if independent < LEAST_RECORDINGS:
            raise GridsError(
                f"calibration needs {LEAST_RECORDINGS} recordings, and {1 / false_alarms:.0f} are "
                f"better; there are {len(spans)}. A long one counts for each {CUT_SECONDS[1]} s"
            )
        judge, scores = self.fitted.judge, np.concatenate([each.attack for each in spans])
        owners = np.repeat(np.arange(len(spans)), [len(each.attack) for each in spans])
        strangeness = np.concatenate([each.strangeness for each in spans])
        # What it was fitted on stays familiar, attacks included.
        strange_above = max(
            judge.strange_above, upper_bound(strangeness, independent, UNFAMILIAR_SHARE)
        )
        threshold = Threshold.fit(scores, owners, independent, false_alarms)
        self.fitted = replace(
            self.fitted, judge=replace(judge, threshold=threshold, strange_above=strange_above)
        )

    def save(self, folder: str | Path | None = None) -> None:
        """Its calibration into its own folder, or all of it into another."""
        folder = Path(folder or self.folder)
        if folder.resolve() != self.folder.resolve():
            self.fitted.save(folder)
        self.fitted.save_calibration(folder)

    def _gather(
        self, recordings: Iterable[Recording], on_audio: Callable[[float], object]
    ) -> Iterator[Gathering | GridsError]:
        if isinstance(recordings, str | Path):
            raise GridsError("give a list of recordings, not one path")
        waiting: deque[Gathering | GridsError] = deque()
        batch: list[tuple[Gathering, float, np.ndarray]] = []
        probe = self.fitted.judge.probes[:, 0]

        def run_batch() -> None:
            # NumPy's idle threads would spin on, and take the cores from the next forward pass.
            with self._threads.limit(limits=1):
                heard = dict(hear(self.encoder, [wave for _, _, wave in batch], probe))
                for index, (gathering, start, wave) in enumerate(batch):
                    gathering.add(start, wave, heard[index])
                    on_audio(heard[index].seconds)
            batch.clear()
            release_freed_memory()

        room = self.encoder.batch_seconds * SAMPLE_RATE
        for recording in recordings:
            gathering, problem = Gathering(self.fitted), None
            for window in _windows_or_problem(recording):
                if isinstance(window, GridsError):
                    problem = window
                    break
                if batch and sum(len(wave) for _, _, wave in batch) + len(window[1]) > room:
                    run_batch()
                    while waiting:
                        yield waiting.popleft()
                batch.append((gathering, *window))
            waiting.append(problem or gathering)
        run_batch()
        yield from waiting

    def _recogniser(self, elsewhere: str | Path | None) -> Checkpoint:
        wanted = self.fitted.checkpoint
        copy = self.folder.resolve().parent.parent / "models" / Path(wanted["copy"]).name
        if elsewhere is None and copy.is_file():
            found = Checkpoint.load(copy)
            if fingerprint(found) == wanted["fingerprint"]:
                return found
        from grids_core.encoders.pretrained import read_pretrained  # slow to import

        found = (
            read_pretrained(elsewhere)
            if elsewhere
            else read_pretrained(wanted["name"], wanted["revision"])
        )
        if fingerprint(found) != wanted["fingerprint"]:
            raise GridsError(
                f"{found.name} does not have the weights that the monitor was fitted on, "
                f"those of {wanted['name']}; name that checkpoint, or fit the monitor again"
            )
        return found


def _windows_or_problem(recording: Recording) -> Iterator[tuple[float, np.ndarray] | GridsError]:
    try:
        yield from windows(recording)
    except GridsError as error:
        yield error
