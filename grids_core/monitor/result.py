"""What a scan says of one recording, gathered window by window."""

from dataclasses import dataclass, field

import numpy as np

from grids_core.monitor.features import Heard
from grids_core.monitor.judge import Spans
from grids_core.monitor.stored import Fitted
from grids_core.units import SAMPLE_RATE

OUTLINE_POINTS = 400  # for each window
EXCERPT_SECONDS = 10


@dataclass(frozen=True)
class Scanned:
    transcript: str
    attack_score: float  # the highest span's; above the monitor's `threshold` it is suspect
    verdict: str  # "clean", "noisy", "attack" or "unfamiliar"
    estimated_wer: float  # capped at 1
    wer_interval: tuple[float, float]  # holds the true WER nine times in ten
    suspect_spans: list[tuple[float, float]]  # in seconds
    evidence: np.ndarray  # [layers], of the highest span, in deviations of benign speech
    seconds: float
    times: np.ndarray = field(repr=False)  # [spans, 2]
    span_scores: np.ndarray = field(repr=False)
    span_evidence: np.ndarray = field(repr=False)  # [spans, layers]
    outline: np.ndarray = field(repr=False)  # [points, 3]: a time, and the least and most samples
    excerpt: np.ndarray = field(repr=False)  # the audio of the highest span, or all of a short one


class Gathering:
    """It keeps a few numbers for each second, and no audio but one excerpt."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.texts, self.highest, self.end = fitted, list[str](), -np.inf, 0.0
        self._spans: list[tuple[np.ndarray, ...]] = []
        self._harms: list[tuple[float, float]] = []
        self._outlines: list[np.ndarray] = []

    def add(self, start: float, wave: np.ndarray, heard: Heard) -> None:
        spans, probes = self.fitted.judge.spans(heard.early, heard.middle), self.fitted.evidence
        evidence = np.einsum("slw,lw->sl", heard.layers, probes[:, :-1]) + probes[:, -1]
        self._spans.append(
            (spans.attack, spans.noise, spans.strangeness, start + heard.times, evidence)
        )
        (wer,) = self.fitted.harm.estimate(heard.confidence[None], [heard.text], heard.late[None])
        self._harms.append((wer, len(heard.text)))
        self.texts.append(heard.text)
        self.end = start + heard.seconds

        cuts = np.arange(OUTLINE_POINTS) * len(wave) // OUTLINE_POINTS
        extremes = np.minimum.reduceat(wave, cuts), np.maximum.reduceat(wave, cuts)
        self._outlines.append(
            np.stack([start + cuts / SAMPLE_RATE, *extremes], 1, dtype=np.float32)
        )
        if spans.attack.max() > self.highest:
            first, last = np.rint(SAMPLE_RATE * heard.times[spans.attack.argmax()]).astype(int)
            self.highest = spans.attack.max()
            self._excerpt = (
                wave if heard.seconds <= EXCERPT_SECONDS else wave[first : last + 80].copy()
            )

    @property
    def spans(self) -> Spans:
        return Spans(*self._columns()[:3])

    def result(self) -> Scanned:
        judge, spans, (times, evidence) = self.fitted.judge, self.spans, self._columns()[3:]
        estimates, letters = np.array(self._harms).T
        wer = np.average(estimates, weights=letters + 1)  # a window without speech has no words
        low, high = self.fitted.harm.interval(wer, np.array(self.end)).tolist()
        scores = judge.scores(spans)
        return Scanned(
            transcript=" ".join(filter(None, self.texts)),
            attack_score=float(scores.max()),
            verdict=judge.verdict(spans, wer),
            estimated_wer=float(wer),
            wer_interval=(low, high),
            suspect_spans=_merged(times[judge.suspect(spans)]),
            evidence=evidence[scores.argmax()],
            seconds=self.end,
            times=times,
            span_scores=scores,
            span_evidence=evidence,
            outline=np.concatenate(self._outlines),
            excerpt=self._excerpt,
        )

    def _columns(self) -> list[np.ndarray]:
        return [np.concatenate(column) for column in zip(*self._spans, strict=True)]


def _merged(times: np.ndarray) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, end in times.round(2).tolist():
        if merged and start <= merged[-1][1] + 0.05:
            start = merged.pop()[0]
        merged.append((start, end))
    return merged
