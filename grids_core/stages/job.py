"""What every job shares: its plan, its lock, its GPU, its progress and its errors."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from grids_core.errors import GridsError
from grids_core.seeds import digest
from grids_core.study.launch import current_study
from grids_core.study.study import Study

if TYPE_CHECKING:
    import torch

    from grids_core.encoders.encoder import Encoder


def run(stage: Callable[..., None]) -> None:
    """Call `stage` with the study and the script's arguments, conditions by their names."""
    study = current_study()
    arguments = [study.conditions.get(argument, argument) for argument in sys.argv[1:]]
    try:
        # A job may outlive a killed Snakemake. Its successor waits for it, not races it.
        with FileLock(study.results / ".locks" / digest(stage.__name__, sys.argv[1:])):
            stage(study, *arguments)
    except (GridsError, OSError) as error:
        sys.exit(f"error: {error}")
    sys.stdout.flush()
    os._exit(0)  # the output is on disk, and taking torch apart would add half a second


@contextmanager
def job_device(study: Study) -> Iterator["torch.device"]:
    """The device to work on. Jobs on one machine take turns on its GPUs, once they have started."""
    import torch

    from grids_core.hardware import pick_device

    device = pick_device(study.config.device)
    if device.type != "cuda" or study.plan.on_cluster:
        yield device
        return
    for index in cycle(range(torch.cuda.device_count())):
        with suppress(Timeout), FileLock(study.results / ".locks" / f"gpu{index}", timeout=0.05):
            torch.cuda.set_device(index)
            yield torch.device("cuda", index)
            torch.cuda.empty_cache()
            return


@contextmanager
def job_encoder(study: Study, model: str) -> Iterator["Encoder"]:
    from grids_core.encoders.checkpoint import Checkpoint
    from grids_core.encoders.encoder import Encoder

    checkpoints = [Checkpoint.load(path) for path in study.checkpoints(model)]
    with job_device(study) as device:
        yield Encoder(
            *checkpoints,
            device=device,
            precision=study.config.precision,
            batch_seconds=study.config.batch_seconds,
        )


class Progress:
    """A whole line now and then: several jobs share the terminal, and it is logged as well."""

    def __init__(self, label: str, total: int, every_seconds: float = 10) -> None:
        self.label, self.total, self.done = label, total, 0
        self.started = self.shown = time.monotonic()
        self.every_seconds = every_seconds

    def advance(self, amount: int = 1) -> None:
        self.done += amount
        now = time.monotonic()
        if self.done and now - self.shown >= self.every_seconds:
            self.shown = now
            minutes = (now - self.started) * (self.total / self.done - 1) / 60
            print(f"{self.label}: {self.done / self.total:.0%}, {minutes:.1f} min left", flush=True)
