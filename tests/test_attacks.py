from contextlib import nullcontext

import numpy as np
import pytest
import torch

import grids_core as grids
from benchmarks.attack_peers import plain_loss, plain_pgd
from grids_core.attacks import losses
from grids_core.attacks.ascent import ascend
from grids_core.attacks.norms import NORMS
from grids_core.attacks.recogniser import Victim, attack_batch
from grids_core.encoders.batching import padded
from grids_core.encoders.packing import packed_weights
from grids_core.hardware import exact_float32
from grids_core.recipes import RECIPES, Recipe
from grids_core.snr import realised_snr
from tests.helpers import noise, relative_error, save_tiny_model

WAVES = [noise(length, seed) for seed, length in enumerate([9_000, 8_700, 8_641, 4_000])]
TEXTS = ["a cat", "hello", "", "ab"]


def victims_of(encoder):
    labels = encoder.recogniser.vocabulary.labels
    return [Victim(w, labels(t), (i,)) for i, (w, t) in enumerate(zip(WAVES, TEXTS, strict=True))]


def gradient_cosines(model, encoder, loss, dtype):
    """Between ours in one batch and transformers' for each utterance alone."""
    victims, network = victims_of(encoder), encoder.network(encoder.recogniser, dtype)
    layout, clean = network.layout(list(map(len, WAVES))), padded(WAVES, encoder.device)
    if loss == "ctc":
        objective = losses.ctc_loss(network, layout, [each.labels for each in victims], 0)
    else:
        objective = losses.mse_loss(network, layout, clean)
    moved = [wave + noise(len(wave), 9, 0.03) for wave in WAVES]
    found = losses.waveform_gradient(network, layout, objective)(padded(moved, encoder.device))
    for row, victim, wave in zip(found.cpu(), victims, moved, strict=True):
        at = torch.tensor(wave, requires_grad=True)
        (expected,) = torch.autograd.grad(plain_loss(model, victim, loss)(at), at)
        assert not row[len(wave) :].any()
        yield torch.cosine_similarity(row[: len(wave)].double(), expected.double(), 0, 0).item()


@pytest.mark.parametrize("loss", ["ctc", "mse"])
@pytest.mark.parametrize("architecture", ["wav2vec2-base", "wavlm-base", "hubert-large"])
@pytest.mark.parametrize("weights", [nullcontext, packed_weights])
def test_gradients_equal_transformers_alone(
    architecture, loss, weights, tmp_path, device, either_layout
):
    model = save_tiny_model(tmp_path, architecture)
    encoder = grids.load_encoder(tmp_path, device=device)
    with exact_float32(), weights():
        assert min(gradient_cosines(model, encoder, loss, torch.float32)) > 1 - 1e-7


@pytest.mark.parametrize(("dtype", "least"), [(torch.float16, 0.999), (torch.bfloat16, 0.98)])
@pytest.mark.parametrize("architecture", ["wav2vec2-base", "wavlm-large"])
def test_16_bit_gradients_point_the_same_way(architecture, dtype, least, tmp_path, device):
    model = save_tiny_model(tmp_path, architecture)
    encoder = grids.load_encoder(tmp_path, device=device)
    for loss in ("ctc", "mse"):
        with packed_weights():
            assert min(gradient_cosines(model, encoder, loss, dtype)) > least


@pytest.mark.parametrize("loss", ["ctc", "mse"])
def test_the_attack_follows_the_papers_update_rule(loss, tmp_path, device):
    model = save_tiny_model(tmp_path)
    encoder = grids.load_encoder(tmp_path, device=device, precision="float32")
    victims = victims_of(encoder)
    found = attack_batch(encoder, victims, Recipe(loss), 20, steps=4, eta=0.2)
    for victim, wave in zip(victims, found, strict=True):
        expected = plain_pgd(model, victim, loss, 20, steps=4, eta=0.2)
        assert relative_error(wave - victim.wave, expected - victim.wave) < 0.01


@pytest.mark.parametrize("norm", NORMS)
def test_a_linear_loss_ends_at_its_known_optimum_and_bad_rows_stay_apart(norm):
    slope = torch.randn(4, 50, generator=torch.Generator().manual_seed(0))
    slope[1], slope[2], slope[3] = 1e-30 * slope[1], torch.nan, 0
    budgets = torch.tensor([2.0, 1e-6, 1.0, 1.0])
    zeros, start = torch.zeros(4, 50), torch.full((4, 50), 1e-3)
    delta, finite = ascend(lambda _: slope, zeros, start, budgets, NORMS[norm], [0.5] * 900)
    sizes = slope[:2].abs()
    best = {
        "l1": slope[:2].sign() * (sizes == sizes.amax(1, keepdim=True)),
        "l2": torch.nn.functional.normalize(slope[:2].double(), eps=0).float(),
        "linf": slope[:2].sign(),
    }
    torch.testing.assert_close(delta[:2], best[norm], atol=1e-4, rtol=0)
    assert finite.tolist() == [True, True, False, True] and delta.isfinite().all()


@pytest.mark.parametrize("level", [0.01, 1e-5])
@pytest.mark.parametrize("snr", [0, 40])
def test_the_whole_budget_is_spent_however_quiet_the_audio(tiny_checkpoint, level, snr, device):
    waves = [noise(5000, 1, level), noise(3000, 2, 0.01)]
    encoder = grids.load_encoder(tiny_checkpoint, device=device)
    attacked = grids.pgd(encoder, waves, ["a", None], snr=snr, steps=2)
    assert [each.dtype for each in attacked] == [np.float32] * 2
    assert list(map(realised_snr, waves, attacked)) == pytest.approx([snr, snr], abs=0.01)


def test_an_attack_does_not_depend_on_its_company(tiny_checkpoint):
    encoder = grids.load_encoder(tiny_checkpoint, precision="float32")
    together = grids.pgd(encoder, WAVES, TEXTS, steps=3)
    (alone,) = grids.pgd(encoder, WAVES[3:], TEXTS[3:], steps=3)
    assert relative_error(together[3] - WAVES[3], alone - WAVES[3]) < 1e-3


def test_a_repeated_attack_is_the_same_up_to_rounding(tiny_checkpoint, device):
    encoder = grids.load_encoder(tiny_checkpoint, device=device, precision="float32")
    first, again, other = (grids.pgd(encoder, WAVES, TEXTS, steps=2, seed=s)[0] for s in (0, 0, 1))
    assert relative_error(again - WAVES[0], first - WAVES[0]) <= 1e-4 * (device == "cuda")
    assert relative_error(other - WAVES[0], first - WAVES[0]) > 1e-2


def test_letter_case_does_not_change_the_attack(tmp_path):
    save_tiny_model(tmp_path, lower=True)
    encoder = grids.load_encoder(tmp_path, device="cpu")
    upper, lower, other = (
        grids.pgd(encoder, WAVES[:1], [text], steps=2)[0] for text in ("A CAT", "a cat.", "b dog")
    )
    assert np.array_equal(upper, lower) and not np.array_equal(upper, other)


def test_an_overflow_in_16_bits_is_redone_in_float32(tiny_checkpoint, monkeypatch):
    monkeypatch.setattr(losses, "ENTRY_NORM", 1e8)
    half, full = (
        grids.pgd(grids.load_encoder(tiny_checkpoint, precision=name), WAVES, TEXTS, steps=2)
        for name in ("float16", "float32")
    )
    assert relative_error(half[0] - WAVES[0], full[0] - WAVES[0]) < 1e-3


@pytest.mark.parametrize(
    ("waves", "texts", "options", "message"),
    [
        ([noise(1400)], ["aab b"], {}, "needs 6 frames; its audio has 4"),
        ([np.zeros(800, np.float32)], ["a"], {}, "silence"),
        ([noise(8000)], ["привет"], {}, "no character"),
        ([noise(800)], ["a", "b"], {}, "one entry for each"),
        ([noise(800)], ["a"], {"loss": "kl"}, "'ctc', 'mse' or"),
    ],
)
def test_meaningless_attacks_are_refused(tiny_checkpoint, waves, texts, options, message):
    with pytest.raises(grids.GridsError, match=message):
        grids.pgd(grids.load_encoder(tiny_checkpoint), waves, texts, steps=1, **options)


def test_the_targeted_attack_lowers_the_loss_of_as_many_words_as_fit(tmp_path, device):
    model, encoder = save_tiny_model(tmp_path), grids.load_encoder(tmp_path, device=device)
    (attacked,) = grids.pgd(
        encoder, WAVES[3:], ["open 2 doors"], loss="target", snr=10, steps=8, eta=0.1
    )
    loss = plain_loss(
        model, Victim(WAVES[3], encoder.recogniser.vocabulary.labels("open two"), ()), "ctc"
    )
    assert loss(torch.tensor(attacked)) < 0.95 * loss(torch.tensor(WAVES[3]))


@pytest.mark.parametrize("name", RECIPES)
def test_each_recipe_lands_on_its_snr_in_the_shape_of_its_norm(name, tiny_checkpoint, device):
    encoder = grids.load_encoder(tiny_checkpoint, device=device)
    attacked = attack_batch(encoder, victims_of(encoder), RECIPES[name], 20, steps=12, eta=0.3)[0]
    sizes = np.abs(attacked - WAVES[0])
    crest = sizes.max() / np.sqrt(np.mean(sizes**2))
    assert realised_snr(WAVES[0], attacked) == pytest.approx(20, abs=0.01)
    assert (crest < 2) == (RECIPES[name].norm == "linf")
    assert (np.median(sizes) == 0) == (RECIPES[name].norm == "l1")
