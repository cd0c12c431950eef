"""The fitted parts of a monitor: from what was heard, to scores and a verdict."""

from dataclasses import dataclass

import numpy as np

from grids_core.monitor.examples import Examples
from grids_core.monitor.probes import Ridge, Scaling, apply, squared_distances
from grids_core.monitor.threshold import Threshold, upper_bound
from grids_core.seeds import generator

MOST_SPANS = 3000  # that a fit uses; its time grows with their cube
MOST_PROTOTYPES = 1500
NOISY_UNDER = 25  # dB
NOISY_FROM_WER = 0.3
UNFAMILIAR_SHARE = 0.005


@dataclass(frozen=True)
class Spans:
    """How each span of a recording was judged."""

    attack: np.ndarray  # near -1 for benign audio and +1 for attacks
    noise: np.ndarray  # positive where there is noise within 25 dB of the speech
    strangeness: np.ndarray


@dataclass(frozen=True)
class Judge:
    probes: np.ndarray  # affine, to the attack and the noise scores
    mean: np.ndarray
    scale: np.ndarray
    prototypes: np.ndarray  # of the middle layers; strangeness is the distance to the nearest
    threshold: Threshold
    strange_above: float

    @classmethod
    def fit(cls, examples: Examples, false_alarms: float) -> "Judge":
        chosen = _training_spans(examples)
        rows = examples.owners[chosen]
        is_attack, folds, families = (
            examples[name][rows] for name in ("is_attack", "fold", "family")
        )
        scaling = Scaling.fit(examples.spans["early"][chosen])
        early = scaling(examples.spans["early"][chosen])
        kernel = early @ early.T
        targets = 2.0 * np.stack([is_attack, examples["realised_snr"][rows] < NOISY_UNDER], 1) - 1
        ridge = Ridge(kernel, targets)

        # Each benign span is scored without its speaker, and then without its channel as well.
        known, new = np.empty(len(rows)), []
        for fold in np.unique(folds):
            inside, outside = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            others = Ridge(kernel[np.ix_(outside, outside)], targets[outside, 0])
            cross = kernel[np.ix_(inside, outside)] + 1
            known[inside] = cross @ others.coefficients
            for family in sorted(set(families[inside][~is_attack[inside]]) - {"clean"}):
                new.append(
                    cross[families[inside] == family]
                    @ others.without(np.flatnonzero(families[outside] == family))
                )
        benign = len(set(rows[~is_attack]))
        threshold = Threshold.fit(
            known[~is_attack],
            rows[~is_attack],
            benign,
            false_alarms,
            np.concatenate(new) if new else None,
        )

        middle_scaling = Scaling.fit(examples.spans["middle"][chosen[:MOST_PROTOTYPES]])
        prototypes, folds = (
            middle_scaling(examples.spans["middle"][chosen[:MOST_PROTOTYPES]]),
            folds[:MOST_PROTOTYPES],
        )
        distances = np.where(
            folds[:, None] == folds, np.inf, squared_distances(prototypes, prototypes)
        ).min(1)
        strange_above = upper_bound(distances, len(distances), UNFAMILIAR_SHARE)
        return cls(
            ridge.affine(early, scaling),
            middle_scaling.mean,
            middle_scaling.scale,
            prototypes,
            threshold,
            strange_above,
        )

    def spans(self, early: np.ndarray, middle: np.ndarray) -> Spans:
        attack, noise = apply(self.probes, early).T
        distances = squared_distances(Scaling(self.mean, self.scale)(middle), self.prototypes)
        return Spans(attack, noise, distances.min(1))

    def scores(self, spans: Spans) -> np.ndarray:
        """Of each span of one recording, on the scale of the threshold's level."""
        return spans.attack - self.threshold.discount(len(spans.attack))

    def suspect(self, spans: Spans) -> np.ndarray:
        return (self.scores(spans) > self.threshold.level) & (
            spans.strangeness <= self.strange_above
        )

    def verdict(self, spans: Spans, wer: float) -> str:
        """A strange span is never called an attack, but one that scores so is not passed."""
        if self.suspect(spans).any():
            return "attack"
        is_strange = spans.strangeness > self.strange_above
        if is_strange.mean() > 0.5 or self.scores(spans).max() > self.threshold.level:
            return "unfamiliar"
        return "noisy" if spans.noise.mean() > 0 or wer >= NOISY_FROM_WER else "clean"


def _training_spans(examples: Examples) -> np.ndarray:
    """In a seeded order: a span of every recording before a second of any, and an attack
    after every two benign ones."""
    order = generator("spans").permutation(len(examples.owners))
    owners = examples.owners[order]
    by_owner = np.argsort(owners, kind="stable")
    turn = np.empty(len(order), int)
    turn[by_owner] = np.arange(len(order)) - np.searchsorted(owners[by_owner], owners[by_owner])
    order = order[np.argsort(turn, kind="stable")]
    is_attack = examples["is_attack"][examples.owners[order]]
    place = np.where(is_attack, 2 * is_attack.cumsum(), (~is_attack).cumsum())
    chosen: np.ndarray = order[np.argsort(place, kind="stable")[:MOST_SPANS]]
    return chosen


def training_rows(examples: Examples) -> Examples:
    """As many recordings as a fit uses."""
    return examples.where(
        np.isin(np.arange(len(examples)), examples.owners[_training_spans(examples)])
    )


def fit_evidence(examples: Examples) -> np.ndarray:
    """[layers, width + 1]: each layer's own attack score, in deviations of benign speech."""
    rows = generator("evidence").permutation(len(examples))[:MOST_PROTOTYPES]
    is_attack, probes = examples["is_attack"][rows], []
    for layer in examples["layers"][rows].swapaxes(0, 1):
        scaling = Scaling.fit(layer)
        scaled = scaling(layer)
        ridge = Ridge(scaled @ scaled.T, 2.0 * is_attack - 1)
        benign, affine = (
            ridge.by_fold(examples["fold"][rows])[~is_attack],
            ridge.affine(scaled, scaling),
        )
        affine[-1] -= benign.mean()
        probes.append(affine / np.float32(benign.std() or 1))
    return np.stack(probes)
