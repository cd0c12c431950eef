"""Which utterances each part of the signature study may use. None is in two parts."""

from collections import defaultdict
from dataclasses import dataclass

from grids_core.config import config_error
from grids_core.manifest import Utterance
from grids_core.seeds import digest

UNSEEN_SHARE, TEST_SHARE, VALIDATION_SHARE = 0.2, 0.2, 0.12


@dataclass(frozen=True)
class Splits:
    speakers: list[str]  # the classifier's classes
    train: list[Utterance]
    validation: list[Utterance]
    test: list[Utterance]
    unseen: list[Utterance]  # of other speakers, for verification
    by_session: int  # speakers whose test utterances are of sessions that training lacks


def split(utterances: list[Utterance], seed: int, *, has_trials: bool) -> Splits:
    by_speaker = defaultdict(list)
    for utterance in sorted(utterances, key=lambda each: digest(seed, each.id)):
        if utterance.speaker:
            by_speaker[utterance.speaker].append(utterance)
    usable = sorted(
        (s for s, own in by_speaker.items() if len(own) > 1), key=lambda s: digest(seed, s)
    )
    kept = 0 if has_trials else max(2, round(UNSEEN_SHARE * len(usable)))
    if len(usable) < kept + 2:
        raise config_error(
            f"corpus: signatures need {kept + 2} speakers with two utterances each, and there are "
            f"{len(usable)}; give the corpus a `speaker` column, or add speakers"
        )
    # Those with one session are the first to be kept out, since they cannot be split by session.
    usable.sort(key=lambda speaker: len(_sessions(by_speaker[speaker])) > 1)
    train, validation, test = (list[Utterance]() for _ in range(3))
    by_session = 0
    for speaker in usable[kept:]:
        own = by_speaker[speaker]
        sessions = _sessions(own)
        held = own[: max(1, round(TEST_SHARE * len(own)))]
        if len(sessions) > 1:
            held, by_session = [], by_session + 1
            for session in sessions[:-1]:
                if not held or len(held) + len(session) <= TEST_SHARE * len(own):
                    held += session
        rest = [each for each in own if each not in held]
        count = round(VALIDATION_SHARE * len(rest))
        test, validation, train = test + held, validation + rest[:count], train + rest[count:]
    unseen = [each for speaker in usable[:kept] for each in by_speaker[speaker]]
    return Splits(sorted(usable[kept:]), train, validation, test, unseen, by_session)


def _sessions(utterances: list[Utterance]) -> list[list[Utterance]]:
    """Smallest first. A folder is a chapter in LibriSpeech and a video in VoxCeleb."""
    by_folder = defaultdict(list)
    for utterance in utterances:
        by_folder[utterance.path if utterance.span else utterance.path.parent].append(utterance)
    return sorted(by_folder.values(), key=len)
