"""The score above which a recording is called an attack."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

NEW_CHANNELS_ALLOWANCE = 2  # times the false alarms, on a kind of audio that was never fitted on


@dataclass(frozen=True)
class Threshold:
    false_alarms: float
    level: float
    # On familiar audio whose noise stays alike, one of n spans passes
    # `tail_start + tail_scale * log n` that often.
    tail_start: float
    tail_scale: float

    @classmethod
    def fit(
        cls,
        scores: np.ndarray,
        owners: np.ndarray,
        recordings: int,
        false_alarms: float,
        on_new_channels: np.ndarray | None = None,
    ) -> "Threshold":
        """From held-out benign spans of so many independent `recordings`, and whose each is."""
        level = start = upper_bound(scores, recordings, false_alarms)
        if on_new_channels is not None and len(on_new_channels):
            level = max(
                start,
                float(np.quantile(on_new_channels, 1 - NEW_CHANNELS_ALLOWANCE * false_alarms)),
            )
        # Within one recording. Half a deviation for each log n covers a Gaussian's largest of n.
        _, index, counts = np.unique(owners, return_inverse=True, return_counts=True)
        deviations, freedom = (
            scores - (np.bincount(index, scores) / counts)[index],
            len(scores) - len(counts),
        )
        scale = 0.5 * (
            math.sqrt(deviations @ deviations / freedom) if freedom >= 10 else scores.std()
        )
        return cls(false_alarms, level, start, float(scale))

    def discount(self, spans: int) -> float:
        """What comes off the scores of a long recording, which has more chances of a high one."""
        return max(0.0, self.tail_start + self.tail_scale * math.log(spans) - self.level)


def upper_bound(values: np.ndarray, independent: int, share: float) -> float:
    """What one more such value passes with a chance of `share`. Few are taken to be Gaussian."""
    rank = math.ceil((len(values) + 1) * (1 - share))
    bound = float(np.sort(values)[min(rank, len(values)) - 1])
    if (independent + 1) * share >= 1:
        return bound
    reach = stdtrit(max(independent - 1, 1), 1 - share) * math.sqrt(1 + 1 / independent)
    return max(bound, float(values.mean() + reach * values.std(ddof=1)))
