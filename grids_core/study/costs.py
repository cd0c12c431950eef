"""What a job costs, from its seconds of audio, its steps and its model."""

from collections.abc import Sequence
from dataclasses import dataclass

from grids_core.manifest import Utterance
from grids_core.signatures.classes import ALGORITHMS, BENIGN, RECOGNISER_BOUNDS, UNKNOWN
from grids_core.study.monitoring import Monitoring
from grids_core.study.signing import SignatureStudy
from grids_core.study.sources import describe_copy
from grids_core.study.study import Condition, Study
from grids_core.units import CPU_BATCH_SECONDS, FRAME_SAMPLES, SAMPLE_RATE

FRAME_RATE = SAMPLE_RATE / FRAME_SAMPLES
CONVOLUTION_OPERATIONS = 5.4e9  # for each second of audio, in wav2vec 2.0, WavLM and HuBERT
RESNET_OPERATIONS = 1e9  # the same for the speaker model
# Operations a second, somewhat under those in docs/performance.md.
CORE_RATE = 60e9
GPU_RATES = (
    {"attack": 150e12, "forge_on_recogniser": 50e12, "lid": 50e12}
    | dict.fromkeys(("embed", "banks", "describe", "vary"), 10e12)
    | dict.fromkeys(("victim", "forge", "extract"), 1e12)
)


@dataclass(frozen=True)
class Cost:
    stage: str
    operations: float
    megabytes: float  # of main memory, on a CPU

    def seconds(self, cores: int, gpu: bool) -> float:
        rate = GPU_RATES.get(self.stage, CORE_RATE) if gpu else CORE_RATE * cores
        return (5 if self.stage in GPU_RATES else 1) + self.operations / rate


def job_cost(study: Study, stage: str, condition: Condition, shard: str | None = None) -> Cost:
    utterances = study.shards[shard] if shard else study.utterances
    seconds = sum(utterance.seconds for utterance in utterances)
    if stage == "perturb":
        clips = 2000 * bool(study.plan.babble or study.plan.own)
        return Cost(stage, seconds * 5e8, 700 + _audio_megabytes(seconds) + clips)
    if stage == "lid":
        layers, width = model_size(study, condition.model)
        frames, settings = seconds * FRAME_RATE, study.config.lid
        queries = min(frames, settings.queries or frames)
        megabytes = min(1500 + 14e-6 * frames * width, 1000 * settings.memory_gb)
        return Cost(stage, layers * 2 * (queries + width) * frames * width, megabytes)
    steps = study.config.pgd.steps if stage == "attack" else 0
    return _model_cost(study, stage, condition.model, [each.seconds for each in utterances], steps)


def monitor_cost(monitoring: Monitoring, stage: str, shard: str | None = None) -> Cost:
    def lengths(utterances: list[Utterance]) -> list[float]:
        return [each.seconds for each in utterances]

    study, channels = monitoring.study, monitoring.settings.channels + 1
    if stage in ("fit", "evaluate"):
        seconds = sum(lengths(monitoring.utterances)) * 2 * len(monitoring.conditions)
        seconds += sum(lengths(monitoring.benign)) * channels
        return Cost(stage, seconds * (2e8 if stage == "fit" else 3e9), 1500 + 0.1 * seconds)
    heard = {
        "banks": lengths(monitoring.benign)[:50],
        "describe": lengths(monitoring.utterances) * 2,
        "vary": lengths(monitoring.shards[shard]) * channels if shard else [],
    }
    cost = _model_cost(study, stage, monitoring.model, heard[stage])
    return Cost(stage, cost.operations, cost.megabytes + 1000)


def signature_cost(
    signing: SignatureStudy, stage: str, algorithm: str = "", system: str = "paper"
) -> Cost:
    settings = signing.settings
    crop, examples = settings.crop_seconds, len(ALGORITHMS) * settings.attacks_per_algorithm
    if stage == "forge_on_recogniser" and signing.recogniser:
        crops = [crop] * signing.recogniser_utterances * len(RECOGNISER_BOUNDS)
        return _model_cost(
            signing.study, stage, signing.recogniser, crops, min(7, settings.max_steps)
        )
    # Passes through the network: about two attempts succeed once.
    steps = (
        1
        if algorithm in (BENIGN, "fgsm")
        else min(settings.max_steps, 60) * (9 if algorithm in UNKNOWN else 3)
    )
    passes = {
        "victim": 3 * settings.epochs * len(signing.study.utterances),
        "forge": 2 * 2 * steps * sum(signing.quotas("0").values()),
        "extract": 2 * settings.epochs * examples / (1 if system == "paper" else 5),
    }
    megabytes = (
        2500
        + 400 * crop
        + _audio_megabytes(examples * crop) / 4 * (stage not in ("victim", "forge"))
    )
    return Cost(stage, passes.get(stage, 1000) * crop * RESNET_OPERATIONS, megabytes)


def _model_cost(
    study: Study, stage: str, model: str, lengths: Sequence[float], steps: int = 0
) -> Cost:
    """Of hearing utterances of these seconds once, or of attacking them."""
    (layers, width), seconds, longest = model_size(study, model), sum(lengths), max(lengths)
    weights = 12 * layers * width**2
    attention = 4 * layers * width * longest * FRAME_RATE
    forward = seconds * (CONVOLUTION_OPERATIONS + FRAME_RATE * (2 * weights + attention))
    batch = min(seconds, (study.config.batch_seconds or CPU_BATCH_SECONDS) + longest)
    resident = 900 + 8e-6 * weights * len(study.plan.sources[model]) + _audio_megabytes(seconds)
    packed = 4e-6 * weights
    if steps:
        resident += 2 * packed
        return Cost(stage, 2 * forward * steps, resident + batch * (45 + 4e-3 * layers * width))
    resident += packed * (stage == "embed")
    return Cost(stage, forward, resident + batch * (10 + 6e-4 * layers * width) + 30 * longest)


def _audio_megabytes(seconds: float) -> float:
    """With the copies that reading and writing make."""
    return 6 * seconds * SAMPLE_RATE * 4e-6


def model_size(study: Study, model: str) -> tuple[int, int]:
    """Layers and width. Until the checkpoint is fetched, those that its name suggests."""
    source = study.plan.sources[model][-1]
    if study.checkpoint(source).exists():
        architecture = describe_copy(study.checkpoint(source))["architecture"]
        return architecture["layers"], architecture["width"]
    return (24, 1024) if "large" in source.name.lower() else (12, 768)
