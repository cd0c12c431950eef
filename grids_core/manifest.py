"""One utterance: as a corpus lists it, and once it has been decoded and checked."""

from dataclasses import dataclass
from pathlib import Path

from grids_core.units import SAMPLE_RATE, frame_count


@dataclass(frozen=True)
class Listed:
    id: str
    path: Path
    text: str | None = None
    speaker: str | None = None
    span: tuple[float, float] | None = None  # seconds, where it is part of a longer recording
    problem: str | None = None  # why it cannot be used, where the listing alone shows that

    @property
    def voice(self) -> str:
        """The speaker. An utterance without one counts as a speaker of its own."""
        return self.speaker or f"utterance {self.id}"


@dataclass(frozen=True, kw_only=True)
class Utterance(Listed):
    samples: int  # at 16 kHz
    digest: str  # of the decoded audio, so that moving or retagging a file changes nothing

    @property
    def seconds(self) -> float:
        return self.samples / SAMPLE_RATE

    @property
    def frames(self) -> int:
        return frame_count(self.samples)
