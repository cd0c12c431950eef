"""WER, the k rule, sampling error and the detector."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from grids_core.detection.paper import out_of_fold_scores, utterance_folds
from grids_core.geometry.sampling import choose_queries
from grids_core.metrics import (
    correlation,
    detection_metrics,
    interval,
    speaker_weights,
    weighted_mean,
)
from grids_core.stages.lid import _sums
from grids_core.summary.pooled import Pooled, select_k
from grids_core.summary.spreadsheet import write_csv
from grids_core.wer import succeeded, word_errors


@pytest.mark.parametrize(
    ("reference", "hypothesis", "rate"),
    [
        ("the cat sat down", "THE BAT SAT", 0.5),
        ("“It’s a café,” she said—twice.", "IT'S A CAFE SHE SAID TWICE", 0),
        ("one", "A B C", 3),
        ("one two", "", 1),
        ("", "", 0),
        ("...", "A B", 2),
        ("мой", "МОИ", 1),
    ],
)
def test_word_error_rate(reference, hypothesis, rate):
    assert word_errors(reference, hypothesis).rate == rate


def test_success_needs_both_thresholds_and_includes_them():
    assert succeeded(3 / 10, 1 / 10)
    assert not succeeded(0.29, 0)
    assert not succeeded(0.5, 0.31)


@pytest.mark.parametrize(
    ("delta", "spread", "chosen"),
    [
        ([1.0, 9.1, 10.0], [0, 1, 2], 20),  # the steadiest of those near the best
        ([1.0, 9.1, 10.0], [0, 2, 2], 50),  # then the larger shift
        ([10.0, 10.0, 10.0], [2, 1, 1], 20),  # then the smaller k
        ([-1.0, -1.05, -3.0], [2, 1, 0], 20),
        ([np.nan, 1.0, 0.1], [0, 1, 0], 20),
    ],
)
def test_the_selection_rule(delta, spread, chosen):
    assert select_k([10, 20, 50], delta, np.outer(spread, [-1, 1])) == chosen


def pooled(inverses, frames, wanted, seed=0):
    ids = [f"u{index}" for index in range(len(frames))]
    queries = choose_queries(ids, frames, wanted, seed)
    sums = [
        _sums(i + 1, 9, ids, queries, layer[queries.rows], queries.weight)
        for i, layer in enumerate(inverses)
    ]
    return Pooled.from_sums(pl.concat(sums), sum(frames))


def test_harmonic_means_leave_out_and_count_undefined_frames():
    found = pooled(1 / np.array([[2, 6, np.nan], [6, 6, 6]]), [2, 1], None)
    assert found.lid[0, 0] == pytest.approx([3, 6])
    assert found.overall[0, 0] == pytest.approx(4)
    assert found.undefined.tolist() == [[1, 0]]
    assert found.error(found.lid).tolist() == [[0, 0]]


def test_the_stated_sampling_error_is_the_real_one():
    inverses, frames = np.random.default_rng(0).gamma(2, 0.05, (1, 6000)), [100, 300] * 15
    runs = [pooled(inverses, frames, 600, seed) for seed in range(60)]
    estimates = [run.overall[0, 0] for run in runs]
    assert np.mean(estimates) == pytest.approx(1 / inverses.mean(), rel=0.01)
    stated = np.mean([run.error(run.overall)[0] for run in runs])
    assert stated == pytest.approx(np.std(estimates), rel=0.25)


def test_detection_metrics_by_hand():
    found = detection_metrics(np.array([1, 0, 1, 0, 0]), np.array([5, 4, 3, 2, 1]), np.ones((2, 5)))
    assert [found[name] for name in ("auroc", "auprc", "fpr_at_95")] == pytest.approx(
        [5 / 6, 5 / 6, 1 / 3]
    )


def test_weighted_metrics_with_ties_equal_those_of_repeated_rows():
    random = np.random.default_rng(0)
    is_attack, counts = random.random(80) < 0.4, random.integers(4, size=80)
    scores = random.integers(6, size=80) + 2.0 * is_attack
    repeated, weights = (is_attack.repeat(counts), scores.repeat(counts)), np.stack([counts] * 2)
    found = detection_metrics(is_attack, scores, weights)
    assert found["auroc"] == pytest.approx(roc_auc_score(*repeated))
    assert found["auprc"] == pytest.approx(average_precision_score(*repeated))
    assert correlation(1.0 * is_attack, scores, weights)[0] == pytest.approx(
        np.corrcoef(*repeated)[0, 1]
    )


def test_intervals_cover_the_truth_when_a_speakers_utterances_are_alike():
    random, speakers = np.random.default_rng(0), np.repeat(np.arange(40), 20)
    weights = speaker_weights(speakers, 0)
    samples = random.standard_normal((200, 40))[:, speakers] + random.standard_normal((200, 800))
    bounds = np.array([interval(weighted_mean(each, weights)) for each in samples])
    assert 0.89 < ((bounds[:, 0] < 0) & (bounds[:, 1] > 0)).mean() < 0.99
    assert np.isnan(interval(weighted_mean(samples[0], speaker_weights(0 * speakers, 0)))).all()


def test_the_detector_finds_a_shift_and_cannot_memorise_utterances():
    random, utterances = np.random.default_rng(0), np.tile(np.arange(40), 4)
    # Features name the utterance and labels belong to it: only a leak could score well.
    identity, own_label = np.eye(40)[utterances], utterances % 2 == 0
    scores = out_of_fold_scores(identity, own_label, utterance_folds(utterances, 0), c=1)
    assert roc_auc_score(own_label, scores) < 0.6
    is_attack = np.arange(160) < 40
    features = random.standard_normal((160, 3)) + 3 * is_attack[:, None]
    features[5, 1] = np.nan
    scores = out_of_fold_scores(features, is_attack, utterance_folds(utterances, 0), c=1)
    assert roc_auc_score(is_attack, scores) > 0.99


def test_text_in_a_csv_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", pl.DataFrame({"id": ["=1+1", "@x", "a-b"], "n": [-1, 2, 3]}))
    assert (tmp_path / "t.csv").read_text() == "id,n\n'=1+1,-1\n'@x,2\na-b,3\n"
