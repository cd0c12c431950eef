"""Testing the monitor on speakers, attacks and channels that it was not fitted on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from grids_core.metrics import (
    correlation,
    detection_metrics,
    speaker_weights,
    weighted_mean,
    with_interval,
)
from grids_core.monitor.examples import Examples
from grids_core.monitor.harm import Harm
from grids_core.monitor.judge import Judge, Spans, training_rows
from grids_core.seeds import generator
from grids_core.wer import LEAST_RISE

BATCH = 50
Row = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """For each example, from a monitor that was fitted without its fold."""

    score: np.ndarray
    is_flagged: np.ndarray
    is_unfamiliar: np.ndarray


def cross_validate(examples: Examples, false_alarms: float, left_out: str = "") -> Outcome:
    """Also without the family `left_out`."""
    scores, verdicts = np.empty(len(examples)), np.empty(len(examples), object)
    for fold in np.unique(examples["fold"]):
        tested = examples["fold"] == fold
        judge = Judge.fit(examples.where(~tested & (examples["family"] != left_out)), false_alarms)
        own = examples.where(tested)
        spans, ends = (
            judge.spans(own.spans["early"], own.spans["middle"]),
            own["span_count"].cumsum()[:-1],
        )
        parts = (np.split(each, ends) for each in (spans.attack, spans.noise, spans.strangeness))
        recordings = [Spans(*each) for each in zip(*parts, strict=True)]
        scores[tested] = [judge.scores(each).max() for each in recordings]
        verdicts[tested] = [judge.verdict(each, 0) for each in recordings]
    return Outcome(scores, verdicts == "attack", verdicts == "unfamiliar")


class Tests:
    def __init__(self, examples: Examples, false_alarms: float, seed: int) -> None:
        self.examples, self.false_alarms, self.seed = examples, false_alarms, seed
        self.weights, self.is_benign = (
            speaker_weights(examples["group"], seed),
            ~examples["is_attack"],
        )
        self.attacks = sorted(set(examples["family"][~self.is_benign]))
        self.channels = sorted(set(examples["family"][self.is_benign]) - {"clean"})
        self.outcome = cross_validate(examples, false_alarms)
        is_clean = examples["family"] == "clean"
        clean = dict(zip(examples["source"][is_clean], examples["wer"][is_clean], strict=True))
        rise = examples["wer"] - np.array([clean[each] for each in examples["source"]])
        self.is_harmful = rise >= LEAST_RISE

    def rows(self, on_test: Callable[[], object]) -> Iterator[Row]:
        family, is_edited = self.examples["family"], self.examples["condition"] == ""
        yield from self._benign("known", "all benign", self.is_benign, self.outcome)
        yield from self._benign("known", "clean", family == "clean", self.outcome)
        yield from self._attack(
            "known", "edited attacks", ~self.is_benign & is_edited, self.outcome
        )
        for attack in self.attacks:
            chosen = (family == attack) & ~is_edited
            yield from self._attack("known", attack, chosen, self.outcome)
            if len(self.attacks) > 1:
                yield from self._attack(
                    "unseen",
                    attack,
                    chosen,
                    cross_validate(self.examples, self.false_alarms, attack),
                )
            on_test()
        pooled = Outcome(
            self.outcome.score, self.outcome.is_flagged.copy(), self.outcome.is_unfamiliar.copy()
        )
        for channel in self.channels:
            chosen, outcome = (
                family == channel,
                cross_validate(self.examples, self.false_alarms, channel),
            )
            pooled.is_flagged[chosen], pooled.is_unfamiliar[chosen] = (
                outcome.is_flagged[chosen],
                outcome.is_unfamiliar[chosen],
            )
            yield from self._benign("unseen", channel, chosen, outcome)
            on_test()
        yield from self._benign("unseen", "all channels", np.isin(family, self.channels), pooled)
        yield from self._harm()

    def _share(
        self, test: str, subject: str, metric: str, values: np.ndarray, chosen: np.ndarray
    ) -> Iterator[Row]:
        if chosen.any():
            yield _row(
                test,
                subject,
                metric,
                weighted_mean(1.0 * values[chosen], self.weights[:, chosen]),
                chosen,
            )

    def _benign(
        self, test: str, subject: str, chosen: np.ndarray, outcome: Outcome
    ) -> Iterator[Row]:
        yield from self._share(test, subject, "false_alarms", outcome.is_flagged, chosen)
        yield from self._share(test, subject, "unfamiliar", outcome.is_unfamiliar, chosen)

    def _attack(
        self, test: str, subject: str, chosen: np.ndarray, outcome: Outcome
    ) -> Iterator[Row]:
        both = chosen | self.is_benign
        found = detection_metrics(chosen[both], outcome.score[both], self.weights[:, both])
        auroc = {
            name.replace("auroc", "value"): value
            for name, value in found.items()
            if "auroc" in name
        }
        yield {
            "test": test,
            "subject": subject,
            "metric": "auroc",
            "examples": int(chosen.sum()),
        } | auroc
        yield from self._share(test, subject, "caught", outcome.is_flagged, chosen)
        yield from self._share(
            test, subject, "harmful_caught", outcome.is_flagged, chosen & self.is_harmful
        )

    def _harm(self) -> Iterator[Row]:
        examples, estimate, bounds = (
            self.examples,
            np.empty(len(self.examples)),
            np.empty((2, len(self.examples))),
        )
        for fold in np.unique(examples["fold"]):
            tested = examples["fold"] == fold
            harm = Harm.fit(training_rows(examples.where(~tested)))
            estimate[tested] = harm.estimate(
                examples["confidence"][tested],
                examples["text"][tested].tolist(),
                examples["late"][tested],
            )
            bounds[:, tested] = harm.interval(estimate[tested], examples["seconds"][tested])
        truth, seconds = examples["wer"], examples["source_seconds"]
        covered = (bounds[0] <= truth) & (truth <= bounds[1])
        for subject, chosen in (
            ("all", seconds > 0),
            ("5 to 10 s", (seconds >= 5) & (seconds <= 10)),
            ("attacks", ~self.is_benign),
        ):
            if not chosen.any():
                continue
            yield _row(
                "wer",
                subject,
                "pearson",
                correlation(estimate[chosen], truth[chosen], self.weights[:, chosen]),
                chosen,
            )
            yield from self._share("wer", subject, "bias", estimate - truth, chosen)
            yield from self._share("wer", subject, "coverage", covered, chosen)
            yield _row(
                "wer",
                subject,
                f"error_of_{BATCH}",
                self._batch_errors(estimate - truth, chosen),
                chosen,
            )

    def _batch_errors(self, errors: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The mean size of a batch's error. A batch is of one family, so no biases cancel."""
        random, families, found = (
            generator(self.seed, "batches"),
            self.examples["family"][chosen],
            list[float](),
        )
        errors = errors[chosen]
        for weights in self.weights[:, chosen]:
            sizes, shares = [], []
            for family in np.unique(families[weights > 0]):
                own = weights * (families == family)
                sizes.append(
                    np.abs(
                        random.choice(errors, (8 if found else 200, BATCH), p=own / own.sum()).mean(
                            1
                        )
                    ).mean()
                )
                shares.append(own.sum())
            found.append(np.average(sizes, weights=shares) if sizes else np.nan)
        return np.array(found)


def _row(test: str, subject: str, metric: str, estimates: np.ndarray, chosen: np.ndarray) -> Row:
    return {
        "test": test,
        "subject": subject,
        "metric": metric,
        "examples": int(chosen.sum()),
    } | with_interval("value", estimates)
