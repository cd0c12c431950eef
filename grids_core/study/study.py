"""A study's conditions, and the name of every result.

A result's file name holds a key: a digest of everything that decides its contents, and of nothing
else. So a file that exists is up to date, and a change redoes exactly the files that it renames.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from grids_core.config import ATTACKS, BENIGN
from grids_core.manifest import Utterance
from grids_core.noises import BABBLE_TALKERS, Ring
from grids_core.seeds import digest
from grids_core.study.plan import Plan, Source
from grids_core.study.shards import shard

TABLES = ("layers", "conditions", "utterances", "detection")


@dataclass(frozen=True)
class Condition:
    model: str
    perturbation: str = "clean"
    snr: float | None = None

    def __str__(self) -> str:
        level = "" if self.snr is None else f"/{self.snr + 0.0!r}".removesuffix(".0")
        return f"{self.model}/{self.perturbation}{level}"

    @property
    def clean(self) -> "Condition":
        return Condition(self.model)

    @property
    def is_attack(self) -> bool:
        return self.perturbation in ATTACKS


class Study:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.config, self.results = plan, plan.config, plan.config.results
        self.utterances = plan.utterances
        self.shards = shard(plan.utterances, self.config.shard_seconds)
        # Cheapest first: this is also the order in which they are measured.
        perturbed = [
            Condition(model, perturbation, snr)
            for perturbation in (*BENIGN, *ATTACKS)
            if perturbation in self.config.perturbations
            for model in sorted(plan.sources)
            for snr in sorted(self.config.snrs)
        ]
        self.conditions = {str(c): c for c in [*map(Condition, sorted(plan.sources)), *perturbed]}
        self.utterance_keys = cache(self._utterance_keys)

    def noise_sources(self, perturbation: str, utterance: Utterance) -> list[Utterance]:
        """The recordings that are mixed into `utterance`."""
        if perturbation == "speech":
            return self._talkers.others(utterance, perturbation, 1)
        if perturbation == "babble" and self.plan.babble:
            return self._clips.others(utterance, perturbation, 1)
        if perturbation == "babble":
            return self._talkers.others(utterance, perturbation, BABBLE_TALKERS)
        return []

    def seed(self, perturbation: str, utterance: Utterance) -> tuple[object, ...]:
        same_noise_as = "gaussian" if perturbation == "white" else perturbation
        return self.config.seed, utterance.id, same_noise_as

    def benign_beside(self, attack: Condition) -> list[Condition]:
        """The conditions that the detector tells `attack` from."""
        return [
            other
            for other in self.conditions.values()
            if (other.model, other.snr) == (attack.model, attack.snr) and not other.is_attack
        ]

    def detection_tasks(self, model: str) -> list[Condition]:
        attacks = (c for c in self.conditions.values() if c.model == model and c.is_attack)
        return [attack for attack in attacks if self.benign_beside(attack)]

    def folder(self, condition: Condition) -> Path:
        return self.results / "conditions" / str(condition)

    def checkpoint(self, source: Source) -> Path:
        key = digest(self.plan.versions["model"], source.identity)
        return self.results / "models" / f"{key}.safetensors"

    def checkpoints(self, model: str) -> list[Path]:
        return [self.checkpoint(source) for source in self.plan.sources[model]]

    def audio(self, condition: Condition, shard: str) -> Path:
        key = digest(self.utterance_keys(condition, shard))
        return self.folder(condition) / "audio" / f"{shard}-{key}.parquet"

    def outdated(self, name: Callable[[Condition, str], Path], condition: Condition) -> list[Path]:
        """What another config or corpus left among the shard files that `name` names."""
        current = [name(condition, shard) for shard in self.shards]
        return sorted(set(current[0].parent.glob(f"s*{current[0].suffix}")) - set(current))

    def superseded(self, condition: Condition) -> Path:
        return self.folder(condition) / "superseded"

    def saved_batches(self, condition: Condition, shard: str) -> Path:
        return self.folder(condition) / ".batches" / self.audio(condition, shard).stem

    def embeddings(self, condition: Condition, shard: str) -> Path:
        return self.folder(condition) / "embeddings" / f"{self._embed_name(condition, shard)}.npy"

    def transcripts(self, condition: Condition, shard: str) -> Path:
        name = self._embed_name(condition, shard)
        return self.folder(condition) / "transcripts" / f"{name}.parquet"

    def lid(self, condition: Condition) -> Path:
        lid = self.config.lid
        sample = lid.queries and (lid.queries, self.config.seed)
        settings = self.config.ks, sample, lid.search
        key = digest(self.plan.versions["lid"], settings, self._embed_names(condition))
        return self.folder(condition) / f"lid-{key}.parquet"

    def wer(self, condition: Condition) -> Path:
        embedded = self._embed_names(condition), self._embed_names(condition.clean)
        key = digest(self.plan.versions["wer"], self._labels, embedded)
        return self.folder(condition) / f"wer-{key}.parquet"

    def measures(self, condition: Condition) -> list[Path]:
        return [self.lid(condition), self.wer(condition)]

    def summary(self, condition: Condition) -> Path:
        names = [path.name for each in (condition, condition.clean) for path in self.measures(each)]
        key = digest(self.plan.versions["tables"], sorted(self.config.lid.k), names)
        return self.folder(condition) / f"summary-{key}.csv"

    def detection(self, model: str) -> Path:
        settings = self.config.detector.model_dump(), self.config.seed
        features = [self.lid(c).name for c in self.conditions.values() if c.model == model]
        key = digest(self.plan.versions["detect"], settings, features)
        return self.results / "detection" / model / f"paper-{key}.parquet"

    def tables(self) -> list[Path]:
        folder = self.results / "tables"
        return [folder / f"{name}.{kind}" for name in TABLES for kind in ("csv", "parquet")]

    def record(self) -> Path:
        """Written with the tables, whose own names are fixed, to say which study they show."""
        summaries = {name: self.summary(c).name for name, c in self.conditions.items()}
        key = digest(summaries, [self.detection(model).name for model in sorted(self.plan.sources)])
        return self.results / "tables" / f"study-{key}.json"

    def _utterance_keys(self, condition: Condition, shard: str) -> list[str]:
        """One for each utterance, so that an attack outlives changes to the rest of its shard."""
        versions, perturbation = self.plan.versions, condition.perturbation
        recipe: list[object] = [versions["audio"], perturbation, condition.snr]
        if condition.is_attack:
            victim = self.checkpoints(condition.model)[0 if perturbation == "pgd-ctc" else -1]
            settings = self.config.pgd.model_dump(), self.config.precision
            recipe += [versions["attack"], victim.name, settings]
        elif perturbation != "clean":
            recipe += [versions["noise"]]
        shared = digest(recipe, None if perturbation == "clean" else self.config.seed)
        return [
            digest(
                shared,
                utterance.id,
                utterance.digest,
                utterance.text if perturbation == "pgd-ctc" else None,
                [source.digest for source in self.noise_sources(perturbation, utterance)],
            )
            for utterance in self.shards[shard]
        ]

    def _embed_name(self, condition: Condition, shard: str) -> str:
        checkpoints = [path.name for path in self.checkpoints(condition.model)]
        key = digest(self.plan.versions["embed"], checkpoints, self.audio(condition, shard).name)
        return f"{shard}-{key}"

    def _embed_names(self, condition: Condition) -> list[str]:
        return [self._embed_name(condition, shard) for shard in self.shards]

    @cached_property
    def _labels(self) -> str:
        return digest([(each.id, each.text, each.speaker) for each in self.utterances])

    @cached_property
    def _talkers(self) -> Ring:
        return Ring(self.utterances, self.config.seed)

    @cached_property
    def _clips(self) -> Ring:
        return Ring(self.plan.babble, self.config.seed)
