"""The experiments of Villalba et al. on one system's signatures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from grids_core.metrics import equal_error_rate, speaker_weights, weighted_mean, with_interval
from grids_core.seeds import digest, generator
from grids_core.signatures.classes import BENIGN, TASKS, UNKNOWN
from grids_core.signatures.plda import Plda, novelty

ENROLLED = 20  # examples of each class of attacks on the recogniser
MOST_TRIALS = 100_000
MOST_MAPPED = 1500
FAINT = "50", "60"  # SNR bins, in which most of a perturbation lies under the recording's own noise
# The rank of each system's PLDA, and the least variance between its classes.
PLDAS: dict[str, tuple[int | None, float]] = {"paper": (6, 0), "grids": (None, 0.1)}

Row = dict[str, Any]


@dataclass(frozen=True)
class Extracted:
    """One extractor's view of every example."""

    embeddings: np.ndarray
    predicted: np.ndarray  # class names


class Experiments:
    """`examples` has the columns part, source, speaker and one for each task.

    `extracted` is by task, and by whether the extractor was trained on "all" or on "known" attacks.
    """

    def __init__(
        self,
        system: str,
        examples: pl.DataFrame,
        extracted: dict[tuple[str, str], Extracted],
        seed: int,
    ) -> None:
        self.system, self.extracted, self.seed = system, extracted, seed
        self.part, self.source = examples["part"].to_numpy(), examples["source"].to_numpy()
        self.truth = {task: examples[task].to_numpy() for task in TASKS}
        self.weights = speaker_weights(examples["speaker"].to_numpy(), seed).astype(np.float32)
        self.is_unknown = np.isin(self.truth["algorithm"], UNKNOWN)
        self.is_benign = self.truth["algorithm"] == BENIGN
        self.confusions: list[Row] = []

    def rows(self) -> Iterator[Row]:
        subsets = {
            "": self.part == "test",
            "-on-verifier": self.part == "verification",
            "-on-recogniser": self.part == "recogniser",
            "-under-45-db": (self.part == "test") & ~np.isin(self.truth["snr"], FAINT),
        }
        for task in TASKS:
            predicted = self.extracted[task, "all"].predicted
            for suffix, chosen in subsets.items():
                yield from self._classification(task + suffix, task, chosen, predicted[chosen])
            yield from self._verification(task)
        yield from self._recogniser_through_plda(
            "algorithm-on-recogniser-plda", self.part == "recogniser"
        )
        attacks = (self.part == "recogniser") & ~self.is_benign
        yield from self._recogniser_through_plda(
            "algorithm-on-recogniser-plda-without-benign", attacks
        )
        yield from self._novelty()

    def plda(self, task: str, trained_on: str) -> tuple[Plda, np.ndarray, np.ndarray]:
        """With the embeddings and labels that it was fitted on."""
        chosen = np.isin(self.part, ("train", "validation")) & (
            ~self.is_unknown | (trained_on == "all")
        )
        fitted_on = self.extracted[task, trained_on].embeddings[chosen], self.truth[task][chosen]
        return Plda.fit(*fitted_on, *PLDAS[self.system]), *fitted_on

    def maps(self) -> Iterator[Row]:
        """t-SNE of the test examples."""
        from sklearn.manifold import TSNE  # slow to import

        chosen = generator(self.seed).permutation(np.flatnonzero(self.part == "test"))[:MOST_MAPPED]
        for task in TASKS if len(chosen) > 3 else ():
            tsne = TSNE(perplexity=min(30, len(chosen) / 4), metric="cosine", random_state=0)
            points = tsne.fit_transform(self.extracted[task, "all"].embeddings[chosen])
            for (x, y), label in zip(points.tolist(), self.truth[task][chosen], strict=True):
                yield {"system": self.system, "task": task, "label": label, "x": x, "y": y}

    def _row(self, task: str, metric: str, estimates: np.ndarray, count: int) -> Row:
        named = {"system": self.system, "task": task, "metric": metric, "examples": int(count)}
        return named | with_interval("value", estimates)

    def _classification(
        self, name: str, task: str, chosen: np.ndarray, predicted: np.ndarray
    ) -> Iterator[Row]:
        if not chosen.any():
            return
        truth, weights = self.truth[task][chosen], self.weights[:, chosen]
        right = (predicted == truth).astype(float)
        recalls = np.stack(
            [weighted_mean(right[truth == c], weights[:, truth == c]) for c in set(truth)]
        )
        yield self._row(name, "accuracy", weighted_mean(right, weights), len(truth))
        yield self._row(
            name,
            "balanced_accuracy",
            np.ma.masked_invalid(recalls).mean(0).filled(np.nan),
            len(truth),
        )
        if task == "snr":
            true, said = (
                np.where(each == BENIGN, "nan", each).astype(float) for each in (truth, predicted)
            )
            near = np.where(true <= 40, np.abs(true - said) <= 10, np.nan)
            yield self._row(name, "within_10_db", weighted_mean(near, weights), (true <= 40).sum())
        pairs = pl.DataFrame({"truth": truth.tolist(), "predicted": predicted.tolist()})
        counted = pairs.group_by(pl.all()).len("examples").sort("truth", "predicted")
        self.confusions += [
            {"system": self.system, "task": name} | row for row in counted.to_dicts()
        ]

    def _recogniser_through_plda(self, name: str, chosen: np.ndarray) -> Iterator[Row]:
        sources = sorted(set(self.source[chosen]), key=lambda each: digest(self.seed, each))
        may_enrol = chosen & np.isin(self.source, sources[: min(ENROLLED, len(sources) // 2)])
        labels, embeddings = self.truth["algorithm"], self.extracted["algorithm", "all"].embeddings
        if len(set(labels[may_enrol])) < 2:
            return
        enrolled = np.concatenate(
            [
                generator(self.seed).permutation(np.flatnonzero(may_enrol & (labels == each)))[
                    :ENROLLED
                ]
                for each in sorted(set(labels[may_enrol]))
            ]
        )
        plda, tested = (
            Plda.fit(embeddings[enrolled], labels[enrolled], *PLDAS[self.system]),
            chosen & ~may_enrol,
        )
        names, means, counts = plda.classes(embeddings[enrolled], labels[enrolled])
        best = plda.ratios(means, counts, plda.project(embeddings[tested])).argmax(1)
        yield from self._classification(name, "algorithm", tested, names[best])

    def _verification(self, task: str) -> Iterator[Row]:
        """Trials are pairs of test examples of different source utterances."""
        plda = self.plda(task, "known")[0]
        for metric, allowed in (
            ("eer_known", ~self.is_unknown),
            ("eer_unknown", self.is_unknown),
            ("eer_all", True),
        ):
            chosen = np.flatnonzero((self.part == "test") & allowed)
            points = plda.project(self.extracted[task, "known"].embeddings[chosen])
            pairs = np.argwhere(np.triu(self.source[chosen, None] != self.source[chosen]))
            first, second = generator(self.seed).permutation(pairs)[:MOST_TRIALS].T
            ratios = plda.ratios(points, np.ones(len(points)), points)[first, second]
            first, second = chosen[first], chosen[second]
            is_same = self.truth[task][first] == self.truth[task][second]
            if len(set(is_same)) == 2:
                weights = self.weights[:, first] * self.weights[:, second]
                yield self._row(
                    f"verify-{task}",
                    metric,
                    equal_error_rate(is_same, ratios, weights),
                    len(ratios),
                )

    def _novelty(self) -> Iterator[Row]:
        plda, embeddings, labels = self.plda("algorithm", "known")
        names, means, counts = plda.classes(embeddings, labels)
        for metric, with_benign in (("eer_with_benign", True), ("eer_without_benign", False)):
            chosen = (self.part == "test") & (with_benign | ~self.is_benign)
            known = with_benign | (names != BENIGN)
            if len(set(self.is_unknown[chosen])) == 2 and known.any():
                points = plda.project(self.extracted["algorithm", "known"].embeddings[chosen])
                scores = novelty(plda.ratios(means[known], counts[known], points))
                rates = equal_error_rate(self.is_unknown[chosen], scores, self.weights[:, chosen])
                yield self._row("novelty", metric, rates, chosen.sum())
