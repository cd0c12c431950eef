"""A study's plan: its config and inputs, checked and frozen when a run begins.

Jobs read the plan and not the config, so that edits made during a long run cannot reach it.
"""

from pathlib import Path

from pydantic import BaseModel

from grids_core.config import ATTACKS, FOLDS, Config, Corpus, config_error
from grids_core.corpus.probe import FileFacts
from grids_core.corpus.selection import select_utterances
from grids_core.corpus.trials import Trials, read_trials
from grids_core.manifest import Utterance
from grids_core.recipes import RECIPES
from grids_core.seeds import digest
from grids_core.study.own import noise_clips, own_recordings
from grids_core.study.sources import Source, has_head, model_sources
from grids_core.study.versions import stage_versions

PLAN_VARIABLE = "GRIDS_PLAN"  # in a job's environment: the path of the run's plan
FACTS = Path(".snakemake/grids")


class Plan(BaseModel):
    config: Config
    utterances: list[Utterance]
    sources: dict[str, list[Source]]
    headless: list[str]  # the models that cannot transcribe
    versions: dict[str, str]
    babble: list[Utterance] = []
    own: dict[str, list[Utterance]] = {}  # by perturbation: its noise, or its processed audio
    more_benign: list[Utterance] = []  # for the monitor
    trials: Trials | None = None
    on_cluster: bool = False


def make_plan(config: Config, *, may_download: bool = False) -> Plan:
    """Raises if the study could not finish, so that no job starts in vain."""
    facts = FileFacts(FACTS / f"files-{digest(stage_versions()['audio'])}.json")
    try:
        plan = _with_models(config, facts, may_download)
        if config.babble.path:
            plan.babble = noise_clips("babble.path", config.babble.path, facts)
        ctc = any(RECIPES[each].loss == "ctc" for each in config.perturbations if each in RECIPES)
        plan.utterances = _utterances("corpus", config.corpus, config.seed, facts, ctc)
        if problems := _size_problems(config, plan.utterances):
            raise config_error(*problems)
        for index, own in enumerate(config.own_perturbations):
            plan.own[own.name] = own_recordings(index, own, plan.utterances, facts)
        if config.monitor.enabled and config.monitor.corpus:
            known = {utterance.digest for utterance in plan.utterances}
            more = _utterances("monitor.corpus", config.monitor.corpus, config.seed, facts, False)
            plan.more_benign = [each for each in more if each.digest not in known]
        if config.signatures.trials:
            folder = config.signatures.trial_audio or config.corpus.path
            plan.trials = read_trials(config.signatures.trials, folder, facts)
    finally:
        facts.save()
    return plan


def plan_without_corpus(config: Config) -> Plan:
    """For a dry run before the download: one stand-in utterance, and so one shard."""
    plan = _with_models(config, FileFacts(FACTS / "unsaved.json"), may_download=False)
    plan.utterances = [Utterance("not downloaded", config.corpus.path, samples=16_000, digest="")]
    return plan


def _with_models(config: Config, facts: FileFacts, may_download: bool) -> Plan:
    sources, versions = model_sources(config, facts), stage_versions()
    headless = [
        model
        for model, (first, *_) in sources.items()
        if not has_head(
            first, first.copy_in(config.results, versions["model"]), may_download=may_download
        )
    ]
    return Plan(config=config, utterances=[], sources=sources, headless=headless, versions=versions)


def _utterances(
    key: str, corpus: Corpus, seed: int, facts: FileFacts, ctc: bool
) -> list[Utterance]:
    if not corpus.path.exists():
        raise config_error(
            f"{key}.path: {corpus.path.absolute()} does not exist; "
            "name a LibriSpeech tree, a folder of audio, a Kaldi data folder or a manifest"
        )
    return select_utterances(corpus, seed, facts, ctc_targets=ctc)


def _size_problems(config: Config, utterances: list[Utterance]) -> list[str]:
    if not utterances:
        return ["corpus: no usable utterance lies within min_seconds and max_seconds; widen them"]
    count, frames = len(utterances), sum(utterance.frames for utterance in utterances)
    chosen = set(config.perturbations) if config.snrs else set()
    is_attack = {each in ATTACKS for each in chosen} | {o.attack for o in config.own_perturbations}
    detects = len(is_attack) == 2
    mixed = chosen & ({"speech"} if config.babble.path else {"speech", "babble"})
    problems = [
        f"{key}: is {k}, but the corpus has only {frames} frames; use at most {frames - 1}"
        for key, k in (("lid.k", max(config.lid.k)), ("detector.k", config.detector.k))
        if k >= frames and (detects or key == "lid.k")
    ]
    if detects and count < FOLDS:
        problems.append(
            f"corpus: the detector's {FOLDS} folds need at least {FOLDS} utterances, and there are "
            f"{count}; add recordings, or loosen max_utterances, min_seconds or max_seconds"
        )
    if mixed and len({utterance.voice for utterance in utterances}) < 2:
        problems.append(
            f"perturbations: {' and '.join(sorted(mixed))} cannot be made from one speaker; "
            "add a second speaker, or remove that perturbation"
        )
    if config.lid.queries and config.lid.queries < count:
        problems.append(
            f"lid.queries: is {config.lid.queries}, but each of the {count} utterances needs one; "
            f"use at least {count}"
        )
    return problems
