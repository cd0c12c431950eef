"""The files of the signature study. As in `Study`, a name holds the key of its contents."""

from functools import cached_property
from itertools import product
from pathlib import Path

from grids_core.seeds import digest
from grids_core.signatures import MODEL_FILE
from grids_core.signatures.classes import (
    ALGORITHMS,
    ON_RECOGNISER,
    RECOGNISER_BOUNDS,
    SYSTEMS,
    TASKS,
)
from grids_core.signatures.splits import Splits, split
from grids_core.study.study import Study

SHARD_ATTACKS = 250
# Of a shard's successes. Those on the verifier come on top.
PART_SHARES = {"train": 0.65, "validation": 0.1, "test": 0.25, "verification": 0.15}
EXTRACTORS = list(product(SYSTEMS, TASKS, ("all", "known")))
SIGNATURE_TABLES = ("signatures", "signature_confusions", "signature_maps")


class SignatureStudy:
    def __init__(self, study: Study) -> None:
        self.study, self.settings = study, study.config.signatures
        self.versions, self.seed = study.plan.versions, study.config.seed
        self.folder = study.results / "signatures"
        self.work = self.folder / "work"
        wanted = self.settings.attacks_per_algorithm
        self.shards = [f"{index}" for index in range(-(-wanted // SHARD_ATTACKS))]
        self.recogniser_utterances = max(2, wanted // (4 * len(RECOGNISER_BOUNDS)))
        transcribing = (
            each.name for each in study.config.models if each.name not in study.plan.headless
        )
        self.recogniser = next(transcribing, None)

    @cached_property
    def splits(self) -> Splits:
        return split(self.study.utterances, self.seed, has_trials=bool(self.study.plan.trials))

    def quotas(self, shard: str) -> dict[str, int]:
        wanted = min(
            SHARD_ATTACKS, self.settings.attacks_per_algorithm - SHARD_ATTACKS * int(shard)
        )
        return {part: max(1, round(share * wanted)) for part, share in PART_SHARES.items()}

    def victim(self) -> Path:
        settings = self.settings.crop_seconds, self.settings.epochs, self.study.config.precision
        key = digest(self.versions["victim"], self._corpus, *settings)
        return self.work / f"victim-{key}.safetensors"

    def forged(self, algorithm: str, shard: str) -> Path:
        settings = self.settings.max_steps, self.settings.sign_steps, self.quotas(shard)
        key = digest(self.versions["forge"], self.victim().name, algorithm, settings)
        return self.work / "speaker" / algorithm / f"{shard}-{key}.parquet"

    def forged_on_recogniser(self, algorithm: str) -> Path:
        assert self.recogniser
        settings = self.settings.max_steps, self.settings.crop_seconds, self.recogniser_utterances
        attack = (
            self.versions["attack"],
            self.study.checkpoints(self.recogniser)[0].name,
            self.study.config.precision,
        )
        key = digest(self.versions["forge"], attack, self._corpus, algorithm, settings)
        return self.work / "recogniser" / f"{algorithm}-{key}.parquet"

    def examples(self) -> list[Path]:
        return [
            *(self.forged(*each) for each in product(ALGORITHMS, self.shards)),
            *(self.forged_on_recogniser(each) for each in ON_RECOGNISER if self.recogniser),
        ]

    def extractor(self, system: str, task: str, trained_on: str) -> Path:
        key = digest(
            self.versions["extract"],
            self._examples,
            system == "grids" and self.versions["whitened"],
        )
        return self.work / "extractors" / f"{system}-{task}-{trained_on}-{key}.safetensors"

    def unfinished(self, output: Path) -> Path:
        """Where a job keeps what it has done so far."""
        return output.parent / ".batches" / output.stem

    def tables(self) -> list[Path]:
        folder = self.study.results / "tables"
        return [
            folder / f"{name}.{kind}" for name in SIGNATURE_TABLES for kind in ("csv", "parquet")
        ]

    def model(self) -> Path:
        return self.folder / MODEL_FILE

    def record(self) -> Path:
        key = digest(self.versions["experiments"], self.extractor(*EXTRACTORS[0]).name)
        return self.work / f"study-{key}.json"

    @cached_property
    def _examples(self) -> str:
        return digest([path.name for path in self.examples()])

    @cached_property
    def _corpus(self) -> str:
        trials = self.study.plan.trials
        return digest(
            self.seed,
            [(each.id, each.digest, each.speaker) for each in self.study.utterances],
            trials and ([each.digest for each in trials.utterances], trials.pairs),
        )
