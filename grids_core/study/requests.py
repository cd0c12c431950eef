"""What each job asks for: threads on one machine, and memory, time and a GPU on a cluster."""

import math
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from grids_core.config import Count, Section, explain, read_yaml
from grids_core.errors import GridsError
from grids_core.study.costs import GPU_RATES, Cost

MOST_THREADS = 8  # beyond this, more jobs are faster than wider ones
SECONDS_FOR_EACH_THREAD = 20  # a shorter job would spend most of them starting
SPARE_MINUTES = 10
SLOWEST_HARDWARE = 4  # times slower than the estimate


class Site(Section):
    """slurm/site.yaml, whose comments describe these."""

    account: str | None = None
    cpu_partition: str | None = None
    gpu_partition: str | None = None
    gpu_request: Literal["gres", "gpus"] | None = "gres"
    gpu_type: str | None = None
    cores: Count = MOST_THREADS
    max_minutes: Count = 1440
    max_memory_gb: Count = 64
    extra: str | None = None

    def gives_gpu(self, stage: str) -> bool:
        return self.gpu_request is not None and stage in GPU_RATES

    def request(self, cost: Cost | None, threads: int, attempt: int) -> dict[str, object]:
        """Snakemake resources. Memory and time double with each attempt."""
        gpu = cost is not None and self.gives_gpu(cost.stage)
        growth = 2 ** (attempt - 1)
        seconds = cost.seconds(threads, gpu) if cost else 0
        minutes = SPARE_MINUTES + SLOWEST_HARDWARE * seconds / 60
        # With a GPU, main memory holds CUDA's libraries and a large batch's hidden states.
        megabytes = 1.25 * cost.megabytes + 8000 * gpu if cost else 2000
        gres = ":".join(filter(None, ["gpu", self.gpu_type, "1"]))
        return {
            "mem_mb": min(math.ceil(megabytes * growth), 1000 * self.max_memory_gb),
            "runtime": min(math.ceil(minutes * growth), self.max_minutes),
            "slurm_account": self.account,
            "slurm_partition": self.gpu_partition if gpu else self.cpu_partition,
            "slurm_extra": self.extra,
            "gres": gres if gpu and self.gpu_request == "gres" else None,
            "gpu": 1 if gpu and self.gpu_request == "gpus" else None,
            "gpu_model": self.gpu_type if gpu and self.gpu_request == "gpus" else None,
        }


def read_site(path: Path) -> Site:
    try:
        return Site.model_validate(read_yaml(path))
    except ValidationError as error:
        problems = [explain(Site, problem) for problem in error.errors()]
        raise GridsError("\n  ".join([f"{path} cannot be used:", *problems])) from None


def gpus_here() -> int:
    """Counted without torch. It only sizes jobs; each job finds its own device."""
    return len(list(Path("/dev").glob("nvidia[0-9]*")))


def threads(cost: Cost, cores: int, gpus: int) -> int:
    """Of `cores` on a machine with `gpus`."""
    if gpus:  # room for two jobs to start up while the others compute
        return max(1, min(MOST_THREADS, cores // (gpus + 2)))
    widest = cores // math.ceil(cores / MOST_THREADS)
    return min(widest, math.ceil(cost.seconds(1, gpu=False) / SECONDS_FOR_EACH_THREAD))
