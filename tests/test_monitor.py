"""The monitor's parts, on features whose right answer is known."""

import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from grids_core.errors import GridsError
from grids_core.monitor import channels
from grids_core.monitor.evaluation import cross_validate
from grids_core.monitor.examples import Examples
from grids_core.monitor.features import CONFIDENCES, early_features, spans_of
from grids_core.monitor.harm import Harm
from grids_core.monitor.judge import Judge, Spans
from grids_core.monitor.probes import Ridge, Scaling, apply
from grids_core.monitor.threshold import Threshold, upper_bound
from grids_core.monitor.windows import windows
from grids_core.snr import realised_snr
from tests.helpers import noise, write_wav


def test_ridge_and_its_shortcuts_equal_scikit_learns_refits():
    random, folds = np.random.default_rng(0), np.arange(30) % 3
    x, y = 3 + 5 * random.standard_normal((30, 8)), random.standard_normal(30)
    scaling = Scaling.fit(x)
    kernel = scaling(x) @ scaling(x).T
    ridge = Ridge(kernel, y)

    def refit(kept):
        fitted = KernelRidge(0.1, kernel="precomputed").fit(kernel[kept][:, kept] + 1, y[kept])
        return fitted.predict(kernel[:, kept] + 1)

    np.testing.assert_allclose(
        apply(ridge.affine(scaling(x), scaling), x), refit(folds >= 0), atol=1e-4
    )
    np.testing.assert_allclose(
        (kernel + 1) @ ridge.without(np.flatnonzero(folds == 1)), refit(folds != 1), atol=1e-4
    )
    np.testing.assert_allclose(
        ridge.by_fold(folds)[folds == 2], refit(folds != 2)[folds == 2], atol=1e-4
    )


@pytest.mark.parametrize("count", [12, 60, 500])
def test_a_bound_from_few_or_many_is_passed_no_more_often_than_stated(count):
    random = np.random.default_rng(0)
    bounds = [upper_bound(random.standard_normal(count), count, 0.01) for _ in range(600)]
    assert 0.004 < (random.standard_normal((500, 600)) > bounds).mean() < 0.012


@pytest.mark.parametrize("spans", [1, 30, 2000])
def test_a_long_recording_has_no_more_false_alarms_than_a_short_one(spans):
    random = np.random.default_rng(0)
    threshold = Threshold.fit(random.standard_normal(3000), np.arange(3000) // 5, 600, 0.01)
    scores = random.standard_normal((2000, spans)).max(1) - threshold.discount(spans)
    assert (scores > threshold.level).mean() < 0.02
    assert threshold.level + threshold.discount(spans) < 6.5


def synthetic(count, seed, attack_shift=6.0, leak=0.0):
    """Attacks differ along one axis. With `leak`, each speaker has one label and a fingerprint."""
    random = np.random.default_rng(seed)
    speaker = random.integers(20, size=count)
    is_attack = speaker % 2 == 0 if leak else random.random(count) < 0.3
    early = random.standard_normal((count, 40))
    early[:, 0] += attack_shift * is_attack
    early[np.arange(count), 20 + speaker] += leak
    columns = {
        "is_attack": is_attack,
        "fold": speaker // 2 % 5,
        "family": np.where(is_attack, "pgd", random.choice(["clean", "hiss", "room"], count)),
        "realised_snr": np.where(early[:, 1] > 0, 10, np.inf),
        "span_count": np.ones(count, int),
    }
    return Examples(columns, {"early": early, "middle": random.standard_normal((count, 30))})


def test_verdicts_on_new_examples():
    judge, new = Judge.fit(synthetic(900, 0), 0.02), synthetic(3000, 1)

    def verdicts(middle):
        spans = judge.spans(new.spans["early"], middle)
        parts = zip(
            spans.attack[:, None], spans.noise[:, None], spans.strangeness[:, None], strict=True
        )
        return np.array([judge.verdict(Spans(*each), 0) for each in parts])

    found, is_attack = verdicts(new.spans["middle"]), new["is_attack"]
    assert (found[is_attack] == "attack").mean() > 0.98
    assert 0.005 < (found[~is_attack] == "attack").mean() < 0.04
    assert ((found == "noisy") == (new["realised_snr"] < 25))[~is_attack].mean() > 0.85
    assert set(verdicts(new.spans["middle"] + 3)) == {"unfamiliar"}


def test_the_evaluation_cannot_profit_from_knowing_the_speakers():
    examples = synthetic(600, 0, attack_shift=0, leak=10)
    assert cross_validate(examples, 0.01).is_flagged[examples["is_attack"]].mean() < 0.1


def test_wer_intervals_cover_as_stated_and_misspelt_words_count():
    def made(count, seed):
        random = np.random.default_rng(seed)
        chance, seconds = random.random(count), random.integers(3, 9, count)
        misspelt = random.binomial(3 * seconds, chance)
        texts = [
            "the " * (3 * s - wrong) + "xqz " * wrong
            for s, wrong in zip(seconds, misspelt, strict=True)
        ]
        columns = {
            "wer": random.binomial(3 * seconds, chance) / (3 * seconds),
            "confidence": random.standard_normal((count, CONFIDENCES)),
            "late": random.standard_normal((count, 8)),
            "text": np.array(texts),
            "seconds": seconds,
            "fold": np.arange(count) % 5,
        }
        return Examples(columns, {})

    harm, new = Harm.fit(made(500, 0)), made(1000, 1)
    estimate = harm.estimate(new["confidence"], new["text"].tolist(), new["late"])
    low, high = harm.interval(estimate, new["seconds"])
    assert np.corrcoef(estimate, new["wer"])[0, 1] > 0.8
    assert 0.85 < ((low <= new["wer"]) & (new["wer"] <= high)).mean() < 0.95


def test_span_features_by_hand_and_digital_silence_counts_for_nothing():
    wave = np.repeat(np.r_[np.zeros(50), np.arange(1, 101), np.zeros(9)], 320).astype(np.float32)
    edges, weights = spans_of(wave, 159)
    hidden = torch.arange(159.0).expand(2, -1)[..., None]
    found = early_features(hidden, *torch.from_numpy(weights))
    assert edges.tolist() == [[50, 150]]
    assert found[0, :3].tolist() == pytest.approx([99.5, np.arange(100).std(), 67], rel=1e-5)
    assert spans_of(noise(160_080), 500)[0].tolist() == [
        [a, b]
        for a, b in zip(
            [0, 62, 125, 187, 250, 312, 375], [125, 187, 250, 312, 375, 437, 500], strict=True
        )
    ]


@pytest.mark.parametrize("samples", [400, 9000])
def test_every_channel_gives_usable_audio_that_repeats_with_its_seed(samples):
    wave, names = noise(samples), channels.draw(18, np.random.default_rng(0))
    for seed, name in enumerate(3 * names):
        (heard, snr), (again, _) = (
            channels.through(name, wave, [noise(700, 1)], np.random.default_rng(seed))
            for _ in range(2)
        )
        assert heard.dtype == np.float32 and len(heard) >= 400 and np.isfinite(heard).all(), name
        assert np.array_equal(heard, again) and not np.isnan(snr), name
    assert len(set(names)) == 17


def test_an_edited_attack_is_in_16_bits_and_says_its_new_snr():
    clean = noise(4000)
    for seed in range(20):
        wave, snr = channels.edited(
            clean + noise(4000, 1, 0.01), clean, np.random.default_rng(seed), rescale=True
        )
        rest = clean[len(clean) - len(wave) :]
        assert np.array_equal(wave * 2**15, np.round(wave * 2**15))
        assert realised_snr(rest, wave * (rest @ rest) / (wave @ rest)) == pytest.approx(
            snr, abs=0.5
        )


def test_a_long_recording_is_cut_in_its_pauses_and_loses_nothing(tmp_path):
    wave = noise(16_000 * 75)
    for second in (13, 29, 44, 60):
        wave[16_000 * second :][:3200] *= 0.01
    starts, waves = zip(*windows(write_wav(tmp_path / "long.wav", wave)), strict=True)
    assert starts == pytest.approx([0, 13.1, 29.1, 44.1, 60.1])
    np.testing.assert_allclose(np.concatenate(waves), wave, atol=2**-15)
    assert [start for start, _ in windows(wave)] == list(starts)
    with pytest.raises(GridsError, match="digital silence"):
        list(windows(0 * wave))
