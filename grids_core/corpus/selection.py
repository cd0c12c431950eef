"""Choosing a study's utterances, and naming every unusable one before any work starts."""

import math
import sys
from collections import Counter
from functools import partial
from typing import TypeVar

from tqdm import tqdm

from grids_core.audio import declared_seconds
from grids_core.config import Corpus
from grids_core.corpus.listing import list_corpus
from grids_core.corpus.probe import FileFacts, probe
from grids_core.errors import GridsError
from grids_core.manifest import Listed, Utterance
from grids_core.numerals import spoken
from grids_core.seeds import digest
from grids_core.text import frames_needed, normalise
from grids_core.units import MAX_SECONDS, MIN_SAMPLES

Entry = TypeVar("Entry", bound=Listed)


def select_utterances(
    corpus: Corpus, seed: int, facts: FileFacts, *, ctc_targets: bool
) -> list[Utterance]:
    """Those within the duration filter, by id. Files are decoded only until there are enough."""
    shortest, longest = corpus.min_seconds or 0, corpus.max_seconds or math.inf
    listed = _named(list_corpus(corpus.path), corpus)
    listed = [each for each in listed if not _surely_outside(each, shortest, longest, facts)]
    if corpus.max_utterances:
        listed = spread_over_speakers(listed, seed)
    chosen, problems = [], []
    for each in tqdm(listed, "Checking recordings", unit="file", delay=2, disable=None):
        try:
            utterance = probe(each, facts, MAX_SECONDS)
            if shortest <= utterance.seconds <= longest:
                _check(utterance, ctc_targets)
                chosen.append(utterance)
        except GridsError as error:
            problems.append(str(error))
        if len(chosen) == corpus.max_utterances:
            break

    if problems and not corpus.skip_unusable:
        advice = "Mend or remove them, or set `corpus.skip_unusable: true` to leave them out."
        raise GridsError(
            "\n  ".join(["some recordings cannot be used:", *problems]) + f"\n{advice}"
        )
    for problem in problems:
        print(f"Left out: {problem}", file=sys.stderr)
    return sorted(chosen, key=lambda utterance: utterance.id)


def spread_over_speakers(listed: list[Entry], seed: int) -> list[Entry]:
    """Each speaker's first utterance, then each one's second, and so on, in a seeded order."""
    seen: Counter[str] = Counter()
    turns = []
    for each in sorted(listed, key=lambda each: digest(seed, each.id)):
        turns.append((seen[each.voice], each))
        seen[each.voice] += 1
    return [each for _, each in sorted(turns, key=lambda turn: turn[0])]


def _named(listed: list[Listed], corpus: Corpus) -> list[Listed]:
    if corpus.ids is None:
        return listed
    wanted = set(corpus.ids)
    if missing := sorted(wanted - {each.id for each in listed}):
        raise GridsError(f"{corpus.path} has no utterance with the id {', '.join(missing)}")
    return [each for each in listed if each.id in wanted]


def _surely_outside(each: Listed, shortest: float, longest: float, facts: FileFacts) -> bool:
    """By the header, which saves decoding. Only the decoded length decides near the limits."""
    if each.problem:
        return False
    if each.span and math.isfinite(each.span[1]):
        seconds = each.span[1] - each.span[0]
    elif each.span or (shortest, longest) == (0, math.inf) or not each.path.is_file():
        return False
    else:
        seconds = facts.get(each.path, "header", partial(declared_seconds, each.path))
    return seconds is not None and not 0.9 * shortest <= seconds <= 1.1 * longest + 0.2


def _check(utterance: Utterance, ctc_targets: bool) -> None:
    if utterance.samples < MIN_SAMPLES:
        raise GridsError(
            f"{utterance.path} has {utterance.samples} samples, and one frame needs {MIN_SAMPLES}"
        )
    if (
        ctc_targets
        and (needed := frames_needed(normalise(spoken(utterance.text or "")))) > utterance.frames
    ):
        raise GridsError(
            f"{utterance.path} is too short for its transcript, which needs {needed} frames "
            f"where there are {utterance.frames}"
        )
