import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal

from grids_core.corpus.listing import list_corpus
from grids_core.corpus.probe import FileFacts
from grids_core.corpus.trials import read_trials
from grids_core.errors import GridsError
from grids_core.manifest import Utterance
from grids_core.metrics import equal_error_rate
from grids_core.seeds import generator
from grids_core.signatures.classes import snr_class
from grids_core.signatures.plda import Plda, novelty
from grids_core.signatures.remix import remixed
from grids_core.signatures.splits import split
from grids_core.signatures.training import Labelled, train
from grids_core.signatures.whitened import power_and_estimates
from grids_core.signatures.xvector import XVector
from tests.helpers import noise, write_wav


def test_plda_ratios_equal_those_of_the_joint_gaussian():
    between, points = np.array([4.0, 0.5]), np.random.default_rng(0).standard_normal((4, 2))

    def together(rows):
        covariance = np.kron(np.ones((len(rows),) * 2), np.diag(between)) + np.eye(rows.size)
        return multivariate_normal(cov=covariance).logpdf(rows.ravel())

    plda = Plda(np.zeros(2), np.eye(2), between)
    found = plda.ratios(points[:3].mean(0, keepdims=True), np.array([3]), points[3:]).item()
    assert found == pytest.approx(together(points) - together(points[:3]) - together(points[3:]))


def test_a_class_that_plda_never_saw_is_novel():
    random, labels = np.random.default_rng(0), np.repeat(np.arange(5), 40)
    embeddings = np.eye(8)[labels] + 0.05 * random.standard_normal((200, 8))
    plda = Plda.fit(embeddings[:160], labels[:160], rank=6)
    names, means, counts = plda.classes(embeddings[:160], labels[:160])
    ratios = plda.ratios(means, counts, plda.project(embeddings))
    assert names[ratios.argmax(1)][:160].tolist() == labels[:160].tolist()
    assert novelty(ratios)[160:].min() > novelty(ratios)[:160].max()


def test_the_equal_error_rate_of_two_gaussians():
    is_target = np.arange(40_000) % 2
    scores = np.random.default_rng(0).standard_normal(40_000) + 2 * is_target
    assert equal_error_rate(is_target, scores, np.ones((1, 40_000))) == pytest.approx(
        0.1587, abs=0.005
    )


def test_snr_bins():
    found = list(map(snr_class, [None, -20, 14.9, 15.1, 64, np.inf]))
    assert found == ["benign", "0", "10", "20", "60", "60"]


def test_no_utterance_session_or_unseen_speaker_is_on_both_sides():
    utterances = [
        Utterance(f"{s}-{c}-{n}", Path(f"{s}/{c}/{n}"), speaker=f"{s}", samples=1, digest="")
        for s in range(10)
        for c in range(2 + s % 3)
        for n in range(5 + c)
    ]
    parts = split(utterances, 0, has_trials=False)
    assert sorted(
        each.id for each in parts.train + parts.validation + parts.test + parts.unseen
    ) == sorted(each.id for each in utterances)
    assert not {each.path.parent for each in parts.test} & {
        each.path.parent for each in parts.train + parts.validation
    }
    assert len(parts.speakers) == parts.by_session == 8
    assert not {each.speaker for each in parts.unseen} & set(parts.speakers)
    with pytest.raises(GridsError, match="need 4 speakers"):
        split(utterances[:20], 0, has_trials=False)


def test_voxcelebs_layout_and_trial_list(tmp_path):
    names = ["id10270/x6u/00001.wav", "id10270/8jE/00008.wav", "id10300/ize/00003.wav"]
    for seed, name in enumerate(names):
        write_wav(tmp_path / "wav" / name, noise(800, seed))
    assert [each.speaker for each in list_corpus(tmp_path)] == ["id10270", "id10270", "id10300"]
    listing, facts = tmp_path / "veri_test.txt", FileFacts(tmp_path / "facts")
    listing.write_text(f"1 {names[0]} {names[1]}\r\n\n0 {names[0]} {names[2]}\n")
    assert read_trials(listing, tmp_path / "wav", facts).pairs == [(0, 1, True), (0, 2, False)]
    listing.write_text(f"{names[0]} {names[1]} target\n")
    with pytest.raises(GridsError, match="line 1: a trial is 1 or 0"):
        read_trials(listing, tmp_path / "wav", facts)


def test_folding_the_batch_norms_changes_no_embedding(device):
    torch.manual_seed(0)
    model, waves = (
        XVector("victim", ["a", "b"]).to(device),
        [noise(3000, 1), noise(4000, 2), noise(3000, 3)],
    )
    for name, tensor in model.state_dict().items():
        if ".1." in name and tensor.is_floating_point() and tensor.ndim == 1:
            tensor += 0.1 * torch.rand_like(tensor)
    frozen = copy.deepcopy(model)
    frozen.network.frozen()
    torch.testing.assert_close(
        frozen.embed(waves),
        torch.cat([model.embed([wave]) for wave in waves]),
        atol=2e-3,
        rtol=1e-2,
    )


def signs_and_noise(count, seed):
    labels = np.arange(count) % 2
    waves = [noise(2000, (seed, index), 0.01) for index in range(count)]
    return Labelled(
        [0.01 * np.sign(w) if label else w for w, label in zip(waves, labels, strict=True)], labels
    )


def test_our_extractor_tells_signs_from_noise_of_one_spectrum_and_resumes_exactly(tmp_path):
    def run(name, **options):
        sets = signs_and_noise(32, 0), signs_and_noise(8, 1)
        settings = {
            "chunks": 32,
            "crop": 1600,
            "epochs": 3,
            "seed": 0,
            "device": torch.device("cpu"),
        }
        return train(
            "whitened", ["noise", "signs"], *sets, **settings, saved=tmp_path / name, **options
        )[0]

    model, test = run("whole"), signs_and_noise(40, 2)
    assert (model.cosines(model.embed(test.waves)).argmax(1).numpy() == test.labels).mean() >= 0.95
    with pytest.raises(ZeroDivisionError):
        run("killed", on_epoch=lambda: 1 / 0)
    assert torch.equal(run("killed").embed(test.waves), model.embed(test.waves))


@pytest.mark.parametrize("samples", [400, 511, 512, 16_001])
def test_our_extractor_takes_any_length_and_silence(samples):
    waves = [noise(samples, 0, 0.1), np.zeros(samples, np.float32)]
    assert XVector("whitened", ["a"]).embed(waves).isfinite().all()


def test_the_estimates_follow_a_faint_perturbation_under_loud_low_tones():
    signs = 1e-3 * np.sign(noise(8000, 0, 0.1))
    tones = sum(0.1 * np.sin(np.arange(8000) * step) for step in (0.1, 0.23, 0.31))
    _, (estimates,) = power_and_estimates(torch.tensor(signs + tones).float()[None])
    assert (np.corrcoef(signs, estimates)[0, 1:] > 0.7).all()


@pytest.mark.parametrize("other", [noise(4000, 2, 0.2), noise(100, 2, 0.2), np.zeros(4000)])
def test_a_remix_keeps_the_perturbation_and_its_snr(other):
    clean, delta = noise(3000, 0, 0.05), noise(3000, 1, 0.005)
    for seed in range(6):
        speech = remixed(clean + delta, clean, other, generator(seed)) - delta
        assert np.linalg.norm(speech) == pytest.approx(np.linalg.norm(clean), rel=1e-3)
        assert not np.allclose(speech, clean, atol=1e-3)


def test_bfloat16_rounds_a_resnets_gradient_and_never_its_embedding():
    model, wave = XVector("paper", ["a"]).eval(), noise(4000, 0, 0.1)
    exact = model.embed([wave])
    assert torch.equal(model.with_precision("bfloat16").embed([wave]), exact)
    rounded = model.network(torch.from_numpy(wave)[None])
    assert 0 < (rounded - exact).norm() < 0.05 * exact.norm()
