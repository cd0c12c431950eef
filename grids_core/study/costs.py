"""What a job costs, from its seconds of audio, its steps and its model."""

import json
from dataclasses import dataclass

from safetensors import safe_open

from grids_core.study.study import Condition, Study
from grids_core.units import CPU_BATCH_SECONDS, FRAME_SAMPLES, SAMPLE_RATE

FRAME_RATE = SAMPLE_RATE / FRAME_SAMPLES
CONVOLUTION_OPERATIONS = 5.4e9  # for each second of audio, in every supported model
# Operations a second, somewhat under those in docs/performance.md.
CORE_RATE = 60e9
GPU_RATES = {"attack": 150e12, "embed": 10e12, "lid": 50e12}
START_SECONDS = {"perturb": 1, "attack": 5, "embed": 5, "lid": 5}


@dataclass(frozen=True)
class Cost:
    stage: str
    operations: float
    megabytes: float  # of main memory, on a CPU

    def seconds(self, cores: int, gpu: bool) -> float:
        rate = GPU_RATES.get(self.stage, CORE_RATE) if gpu else CORE_RATE * cores
        return START_SECONDS[self.stage] + self.operations / rate


def job_cost(study: Study, stage: str, condition: Condition, shard: str | None = None) -> Cost:
    utterances = study.shards[shard] if shard else study.utterances
    seconds = sum(utterance.seconds for utterance in utterances)
    longest = max(utterance.seconds for utterance in utterances)
    audio_megabytes = seconds * SAMPLE_RATE * 4e-6
    if stage == "perturb":
        return Cost(
            stage, seconds * 5e8, 700 + 6 * audio_megabytes + 2000 * bool(study.plan.babble)
        )

    layers, width = model_size(study, condition.model)
    if stage == "lid":
        frames, settings = seconds * FRAME_RATE, study.config.lid
        queries = min(frames, settings.queries or frames)
        megabytes = min(1500 + 14e-6 * frames * width, 1000 * settings.memory_gb)
        return Cost(stage, layers * 2 * queries * frames * width, megabytes)

    weights = 12 * layers * width**2
    attention = 4 * layers * width * longest * FRAME_RATE
    forward = seconds * (CONVOLUTION_OPERATIONS + FRAME_RATE * (2 * weights + attention))
    batch = min(seconds, (study.config.batch_seconds or CPU_BATCH_SECONDS) + longest)
    resident = 900 + 8e-6 * weights * len(study.plan.sources[condition.model]) + 6 * audio_megabytes
    if stage == "embed":
        return Cost(stage, forward, resident + batch * (10 + 6e-4 * layers * width) + 30 * longest)
    operations = 2 * forward * study.config.pgd.steps
    return Cost(stage, operations, resident + batch * (45 + 4e-3 * layers * width))


def model_size(study: Study, model: str) -> tuple[int, int]:
    """Layers and width. Until the checkpoint is fetched, those that its name suggests."""
    source = study.plan.sources[model][-1]
    if study.checkpoint(source).exists():
        with safe_open(study.checkpoint(source), framework="np") as stored:
            architecture = json.loads(stored.metadata()["grids"])["architecture"]
        return architecture["layers"], architecture["width"]
    return (24, 1024) if "large" in source.name.lower() else (12, 768)
