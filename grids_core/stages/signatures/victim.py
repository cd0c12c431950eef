"""Train the speaker model, calibrate it as a verifier, and measure both of its uses."""

from functools import lru_cache

import numpy as np
import torch
from torch.nn import functional

from grids_core.arrays import read_arrays, write_arrays
from grids_core.corpus.probe import load
from grids_core.corpus.trials import Trials
from grids_core.manifest import Utterance
from grids_core.metrics import equal_error_rate, speaker_weights, weighted_mean, with_interval
from grids_core.seeds import digest, generator
from grids_core.signatures.training import FORMAT, Labelled, LazyWaves, train
from grids_core.signatures.victim import Victim, calibration
from grids_core.signatures.xvector import XVector
from grids_core.stages.job import Progress, job_device
from grids_core.study.signing import SignatureStudy
from grids_core.study.study import Study
from grids_core.units import SAMPLE_RATE

MOST_TRIAL_UTTERANCES = 400
MOST_TESTED = 2000
load_cached = lru_cache(maxsize=2048)(load)


def victim(study: Study) -> None:
    signing, settings = SignatureStudy(study), study.config.signatures
    splits, saved = signing.splits, signing.unfinished(signing.victim())

    def labelled(utterances: list[Utterance], most: int | None = None) -> Labelled:
        chosen = sorted(utterances, key=lambda each: digest(each.id))[:most]
        classes = {speaker: index for index, speaker in enumerate(splits.speakers)}
        labels = np.array([classes[each.voice] for each in chosen], int)
        return Labelled(LazyWaves(chosen, load_cached), labels)

    test, trials = labelled(splits.test, MOST_TESTED), trials_of(signing)
    with job_device(study) as device:
        model, training = train(
            "victim",
            splits.speakers,
            labelled(splits.train),
            labelled(splits.validation, MOST_TESTED),
            chunks=len(splits.train),
            crop=round(settings.crop_seconds * SAMPLE_RATE),
            epochs=settings.epochs,
            seed=study.config.seed % 2**32,
            device=device,
            saved=saved,
            precision=study.config.precision,
            on_epoch=Progress("victim", settings.epochs).advance,
        )
        predicted = model.cosines(model.embed(test.waves)).argmax(1).cpu().numpy()
        waves = LazyWaves(trials.utterances, load_cached)
        embeddings = functional.normalize(model.embed(waves)).cpu().numpy()

    first, second, is_same = np.array(trials.pairs).T
    cosines = (embeddings[first] * embeddings[second]).sum(1)
    speakers = speaker_weights(
        [each.voice for each in trials.utterances], study.config.seed
    ).astype(np.float32)
    accuracy = weighted_mean(
        (predicted == test.labels) * 1.0, speaker_weights(test.labels, study.config.seed)
    )
    eer = equal_error_rate(is_same, cosines, speakers[:, first] * speakers[:, second])
    figures = [
        {"task": "classifier", "metric": "accuracy", "examples": len(predicted)}
        | with_interval("value", accuracy),
        {"task": "verifier", "metric": "eer", "examples": len(cosines)}
        | with_interval("value", eer),
        {"task": "classifier", "metric": "speakers", "value": len(splits.speakers)},
        {"task": "classifier", "metric": "speakers_split_by_session", "value": splits.by_session},
        *({"task": "training", "metric": name, "value": value} for name, value in training.items()),
    ]
    description = {
        "model": model.description(),
        "calibration": calibration(cosines, is_same),
        "figures": figures,
    }
    write_arrays(signing.victim(), model.arrays(), description, FORMAT)
    saved.unlink()


def load_victim(signing: SignatureStudy, device: torch.device) -> Victim:
    arrays, description = read_arrays(signing.victim(), FORMAT)
    model = XVector(**description["model"]).take(arrays).to(device)
    return Victim(model.with_precision(signing.study.config.precision), *description["calibration"])


def trials_of(signing: SignatureStudy) -> Trials:
    """The user's, or else every pair among utterances of speakers that the victim never saw."""
    if signing.study.plan.trials:
        return signing.study.plan.trials
    unseen = signing.splits.unseen
    chosen = [
        unseen[i] for i in generator(signing.seed).permutation(len(unseen))[:MOST_TRIAL_UTTERANCES]
    ]
    pairs = [
        (a, b, chosen[a].speaker == chosen[b].speaker) for b in range(len(chosen)) for a in range(b)
    ]
    return Trials(chosen, pairs)
