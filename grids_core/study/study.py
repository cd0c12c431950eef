"""A study's conditions, and the name of every result.

A result's file name holds a key: a digest of everything that decides its contents, and of nothing
else. So a file that exists is up to date, and a change redoes exactly the files that it renames.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from grids_core.config import ATTACKS, BENIGN
from grids_core.manifest import Utterance
from grids_core.noises import BABBLE_TALKERS, Ring
from grids_core.numerals import spoken
from grids_core.recipes import RECIPES
from grids_core.seeds import digest
from grids_core.study.plan import Plan
from grids_core.study.shards import shard
from grids_core.study.sources import Source

FORMAT = 1  # of the files in a results folder
TABLES = ("layers", "conditions", "utterances", "detection", "correlations", "roc", "monitor")


@dataclass(frozen=True)
class Condition:
    model: str
    perturbation: str = "clean"
    snr: float | None = None  # None for clean speech, and for audio that a user processed
    is_attack: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        level = "" if self.snr is None else f"/{self.snr + 0.0!r}".removesuffix(".0")
        return f"{self.model}/{self.perturbation}{level}"

    @property
    def clean(self) -> "Condition":
        return Condition(self.model)

    @property
    def is_made_by_gradient(self) -> bool:
        return self.perturbation in ATTACKS


class Study:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.config, self.results = plan, plan.config, plan.config.results
        self.utterances = plan.utterances
        self.shards = shard(plan.utterances, self.config.shard_seconds)
        own = {each.name: each for each in self.config.own_perturbations}
        self._processed = {name for name, each in own.items() if each.audio}
        # Cheapest first: this is also the order in which they are measured.
        perturbed = [
            Condition(model, name, snr, own[name].attack if name in own else name in ATTACKS)
            for name in (*BENIGN, *sorted(own), *ATTACKS)
            if name in own or name in self.config.perturbations
            for model in sorted(plan.sources)
            if model not in plan.headless or name not in ATTACKS or RECIPES[name].loss == "mse"
            for snr in ([None] if name in self._processed else sorted(self.config.snrs))
        ]
        self.conditions = {str(c): c for c in [*map(Condition, sorted(plan.sources)), *perturbed]}
        self.utterance_keys = cache(self._utterance_keys)

    def noise_sources(self, perturbation: str, utterance: Utterance) -> list[Utterance]:
        """The recordings that are mixed into `utterance`, or the one that takes its place."""
        if perturbation in self._processed:
            return [self._own_by_id[perturbation][utterance.id]]
        if perturbation in self._clips:
            return self._clips[perturbation].others(utterance, perturbation, 1)
        if perturbation == "speech":
            return self._talkers.others(utterance, perturbation, 1)
        if perturbation == "babble":
            return self._talkers.others(utterance, perturbation, BABBLE_TALKERS)
        return []

    def seed(self, perturbation: str, utterance: Utterance) -> tuple[object, ...]:
        same_noise_as = "gaussian" if perturbation == "white" else perturbation
        return self.config.seed, utterance.id, same_noise_as

    def attack_text(self, condition: Condition, utterance: Utterance) -> str | None:
        """The text in an attack's loss."""
        loss = RECIPES[condition.perturbation].loss if condition.is_made_by_gradient else ""
        return {"ctc": utterance.text, "target": self.config.pgd.target}.get(loss)

    def benign_beside(self, attack: Condition) -> list[Condition]:
        """The conditions that the detector tells `attack` from. No SNR goes with any SNR."""
        return [
            other
            for other in self.conditions.values()
            if other.model == attack.model
            and other != attack.clean
            and not other.is_attack
            and (other.snr == attack.snr or None in (other.snr, attack.snr))
        ]

    def detection_tasks(self, model: str) -> list[Condition]:
        attacks = (c for c in self.conditions.values() if c.model == model and c.is_attack)
        return [attack for attack in attacks if self.benign_beside(attack)]

    def folder(self, condition: Condition) -> Path:
        return self.results / "conditions" / str(condition)

    def checkpoint(self, source: Source) -> Path:
        return source.copy_in(self.results, self.plan.versions["model"])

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

    def sketch(self, condition: Condition) -> Path:
        """The global measures, and the sample of frames that CKA needs."""
        name = self.lid(condition).stem.replace("lid", "sketch")
        return self.folder(condition) / f"{name}.safetensors"

    def wer(self, condition: Condition) -> Path:
        embedded = self._embed_names(condition), self._embed_names(condition.clean)
        key = digest(self.plan.versions["wer"], self._labels, embedded)
        return self.folder(condition) / f"wer-{key}.parquet"

    def measures(self, condition: Condition) -> list[Path]:
        return [self.lid(condition), self.sketch(condition), self.wer(condition)]

    def summary(self, condition: Condition) -> Path:
        names = [path.name for each in (condition, condition.clean) for path in self.measures(each)]
        key = digest(
            self.plan.versions["tables"], sorted(self.config.lid.k), names, self.config.seed
        )
        return self.folder(condition) / f"summary-{key}.csv"

    def detection(self, model: str) -> Path:
        settings = self.config.detector.model_dump(), self.config.seed
        features = [
            (self.lid(c).name, c.is_attack) for c in self.conditions.values() if c.model == model
        ]
        key = digest(self.plan.versions["detect"], settings, features)
        return self.results / "detection" / model / f"paper-{key}.parquet"

    def tables(self) -> list[Path]:
        folder = self.results / "tables"
        return [folder / f"{name}.{kind}" for name in TABLES for kind in ("csv", "parquet")]

    def excerpts(self) -> Path:
        return self.results / "tables" / "excerpts.parquet"

    def _utterance_keys(self, condition: Condition, shard: str) -> list[str]:
        """One for each utterance, so that an attack outlives changes to the rest of its shard."""
        versions, perturbation = self.plan.versions, condition.perturbation
        recipe: list[object] = [versions["audio"], perturbation, condition.snr]
        if condition.is_made_by_gradient:
            victim = self.checkpoints(condition.model)[-1 if perturbation == "pgd-mse" else 0]
            settings = self.config.pgd.model_dump(include={"steps", "eta"}), self.config.precision
            recipe += [versions["attack"], victim.name, settings]
        elif perturbation != "clean":
            recipe += [versions["noise"]]
        shared = digest(recipe, None if perturbation == "clean" else self.config.seed)
        return [
            digest(
                shared,
                utterance.id,
                utterance.digest,
                (text := self.attack_text(condition, utterance)) and spoken(text),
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
    def _clips(self) -> dict[str, Ring]:
        noises = {"babble": self.plan.babble} | self.plan.own
        return {name: Ring(clips, self.config.seed) for name, clips in noises.items() if clips}

    @cached_property
    def _own_by_id(self) -> dict[str, dict[str, Utterance]]:
        return {name: {each.id: each for each in own} for name, own in self.plan.own.items()}
