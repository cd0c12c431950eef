from pathlib import Path

import numpy as np
import pytest

from grids_core.errors import GridsError
from grids_core.manifest import Utterance
from grids_core.noises import Ring, add_noise
from grids_core.snr import add_at_snr, budget, realised_snr
from tests.helpers import noise


def test_the_budget_by_hand():
    assert budget(np.array([3.0, 4.0]), 20) == pytest.approx(0.5)
    assert realised_snr(np.array([3.0, 4.0]), np.array([3.0, 4.5])) == pytest.approx(20)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["white", "babble", "speech"])
def test_noise_lands_on_its_snr_at_any_level(kind, seed):
    random = np.random.default_rng(seed)
    snr, clean = random.uniform(0, 60), noise(4000, seed, 10 ** random.uniform(-7, -1.2))
    sources = [noise(int(random.integers(400, 9000)), 99, 10 ** random.uniform(-7, 0))]
    noisy = add_noise(clean, kind, snr, sources, (seed,))
    assert noisy.dtype == np.float32
    assert realised_snr(clean, noisy) == pytest.approx(snr, abs=0.01)


def test_gaussian_is_a_cap_and_white_is_the_same_noise_uncapped():
    clean = noise(64_000, level=0.056)  # 15 dB above the noise's own level
    added = {
        (kind, snr): add_noise(clean, kind, snr, [], (0,)) - clean
        for kind in ("gaussian", "white")
        for snr in (0, 10, 30)
    }
    assert np.array_equal(added["gaussian", 0], added["gaussian", 10])
    assert added["gaussian", 0].std() == pytest.approx(0.01, rel=0.02)
    assert np.array_equal(added["gaussian", 30], added["white", 30])


def test_a_short_talker_is_looped_to_full_overlap():
    clean, talker = noise(1000), noise(400, 1)
    added = add_noise(clean, "speech", 10, [talker], (0,)) - clean
    assert np.corrcoef(added, np.tile(talker, 3)[:1000])[0, 1] == pytest.approx(1)


def test_a_silent_stretch_of_the_source_is_passed_over():
    source = np.concatenate([np.zeros(5000, np.float32), noise(1000)])
    clean = noise(800)
    assert realised_snr(clean, add_noise(clean, "speech", 10, [source], (0,))) == pytest.approx(10)


def test_sums_are_clipped_but_a_loud_recording_is_not():
    assert add_at_snr(np.array([0.9, -0.9]), np.array([1.0, -1.0]), 0).tolist() == [1, -1]
    assert add_at_snr(np.array([2.0, 0]), np.array([0, 1.0]), 20) == pytest.approx([2, 0.2])


def test_silence_has_no_snr():
    with pytest.raises(GridsError, match="silence"):
        add_at_snr(np.zeros(9), np.ones(9), 0)


def test_talkers_are_other_speakers_and_barely_change_when_the_corpus_grows():
    corpus = [
        Utterance(f"u{i}", Path(), speaker=f"s{i % 10}", samples=1, digest="") for i in range(201)
    ]
    before, after = Ring(corpus[:200], 0), Ring(corpus, 0)
    for utterance in corpus[:200]:
        speakers = {each.speaker for each in before.others(utterance, "babble", 6)}
        assert len(speakers) == 6 and utterance.speaker not in speakers
    changed = [u for u in corpus if before.others(u, "speech", 1) != after.others(u, "speech", 1)]
    assert len(changed) <= 5
