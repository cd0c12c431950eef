"""What one model's monitor learns from, and its files. A name holds the key of its contents."""

from functools import cached_property
from pathlib import Path

from grids_core.config import FOLDS
from grids_core.corpus.selection import spread_over_speakers
from grids_core.manifest import Utterance
from grids_core.monitor import MONITOR_FILE
from grids_core.noises import BABBLE_TALKERS, Ring
from grids_core.seeds import digest
from grids_core.study.shards import shard
from grids_core.study.study import Condition, Study

LEAST_FOLDS = 3  # to learn from, to set thresholds by, and to test
SHARD_SECONDS = 500


def monitored(study: Study) -> dict[str, "Monitoring"]:
    return {
        model: Monitoring(study, model)
        for model in sorted(study.plan.sources)
        if study.config.monitor.enabled
        and model not in study.plan.headless
        and study.detection_tasks(model)
    }


def evaluations(study: Study) -> list[Path]:
    return [path for monitoring in monitored(study).values() for path in monitoring.evaluation()]


def tables_record(study: Study) -> Path:
    """Written with the tables, whose own names are fixed, to say which study they show."""
    summaries = {name: study.summary(each).name for name, each in study.conditions.items()}
    detections = [*map(study.detection, sorted(study.plan.sources)), *evaluations(study)]
    return (
        study.results / "tables" / f"study-{digest(summaries, [p.name for p in detections])}.json"
    )


class Monitoring:
    def __init__(self, study: Study, model: str) -> None:
        self.study, self.model, self.settings, self.seed = (
            study,
            model,
            study.config.monitor,
            study.config.seed,
        )
        self.conditions = [each for each in study.conditions.values() if each.model == model]
        self.work = study.results / "detection" / model
        # The same ones in every condition, so that speech itself says nothing about the label.
        self.utterances = spread_over_speakers(study.utterances, self.seed)[
            : self.settings.max_utterances
        ]
        self.benign = self.utterances + study.plan.more_benign
        self.shards = shard(self.benign, SHARD_SECONDS)

    def group(self, utterance: Utterance) -> str:
        """What is never on both sides of a split: its speaker, if there are enough of them."""
        return utterance.voice if self._speakers >= LEAST_FOLDS else utterance.id

    @cached_property
    def folds(self) -> dict[str, int]:
        """By group. Those with attacks are dealt out first, so that every fold has some."""
        attacked = set(map(self.group, self.utterances))
        groups = sorted(
            set(map(self.group, self.benign)),
            key=lambda g: (g not in attacked, digest(self.seed, g)),
        )
        return {group: index % min(FOLDS, len(attacked)) for index, group in enumerate(groups)}

    def fold(self, utterance: Utterance) -> int:
        return self.folds[self.group(utterance)]

    def talkers(self, utterance: Utterance) -> list[Utterance]:
        """Of its own fold, so that no tested speaker is heard in the background of training."""
        return self._rings[self.fold(utterance)].others(utterance, "channels", BABBLE_TALKERS)

    def banks(self) -> Path:
        return self.work / f"banks-{self._key}.safetensors"

    def described(self, condition: Condition) -> Path:
        key = digest(
            self._key,
            [self.study.audio(condition, each).name for each in self.study.shards],
            condition.is_attack,
        )
        return self.study.folder(condition) / f"examples-{key}.safetensors"

    def varied(self, shard: str) -> Path:
        key = digest(self._key, self.study.plan.versions["channels"], self.settings.channels, shard)
        return self.work / "channels" / f"{shard}-{key}.safetensors"

    def examples(self) -> list[Path]:
        return [*map(self.described, self.conditions), *map(self.varied, self.shards)]

    def monitor(self) -> Path:
        return self.study.results / "monitor" / self.model / MONITOR_FILE

    def record(self) -> Path:
        """Written with the monitor, whose own name is fixed, to say what it was fitted on."""
        key = digest(
            self.study.plan.versions["monitor"],
            self.settings.false_alarms,
            [p.name for p in self.examples()],
        )
        return self.work / f"monitor-{key}.json"

    def evaluation(self) -> list[Path]:
        """Its rows of the `detection` table, and of the `monitor` table."""
        key = digest(
            self.study.plan.versions["evaluate"],
            self.record().name,
            self.study.detection(self.model).name,
        )
        return [self.work / f"{name}-{key}.parquet" for name in ("detectors", "tests")]

    @cached_property
    def _speakers(self) -> int:
        return len({each.voice for each in self.utterances})

    @cached_property
    def _rings(self) -> dict[int, Ring]:
        return {
            fold: Ring([each for each in self.benign if self.fold(each) == fold], self.seed)
            for fold in set(self.folds.values())
        }

    @cached_property
    def _key(self) -> str:
        versions = [self.study.plan.versions[stage] for stage in ("describe", "wer")]
        recordings = [(each.id, each.digest, each.text, each.speaker) for each in self.benign]
        return digest(
            versions,
            self.study.checkpoints(self.model)[0].name,
            self.seed,
            recordings,
            len(self.utterances),
        )
