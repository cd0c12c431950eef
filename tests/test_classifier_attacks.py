"""Against a linear classifier, whose smallest adversarial perturbations are known."""

import numpy as np
import pytest
import torch

from grids_core.attacks.carlini import Search, carlini_wagner
from grids_core.attacks.classifier import Target, bounded
from grids_core.attacks.norms import NORMS
from grids_core.seeds import generator
from grids_core.signatures.algorithms import attack
from grids_core.signatures.classes import ALGORITHMS

SAMPLES = 64
WEIGHTS = torch.randn(SAMPLES, generator=torch.Generator().manual_seed(0))
MARGINS = torch.tensor([0.05, 0.2, 0.6])
SEED = 4  # draws bounds and rates large enough to succeed
DUAL = {"l1": torch.inf, "l2": 2, "linf": 1}


def linear(device="cpu", batches=None):
    weights, margins = WEIGHTS.to(device), MARGINS.to(device)

    def logits(waves, rows):
        if batches is not None:
            batches.append(len(waves))
        return torch.stack([margins[rows], waves @ weights], 1)

    return Target(
        torch.zeros(3, SAMPLES, device=device), torch.zeros(3, device=device).long(), logits
    )


def least(norm):
    return MARGINS / WEIGHTS.norm(DUAL[norm])


def run_bounded(target, norm, budgets, steps):
    budgets, steps = budgets.to(target.clean), torch.tensor(steps, device=target.clean.device)
    return bounded(
        target,
        NORMS[norm],
        budgets,
        budgets / 2,
        steps,
        steps * 0 + 1,
        lambda row: 0 * target.clean[row],
    )


def run_carlini(target, norm, rate, rounds=9, steps=200):
    each = target.clean.new_ones(3)
    search = Search(0 * each, rate * each, (steps * each).long(), 1e-2 * each)
    return carlini_wagner(target, norm, search, rounds)


@pytest.mark.parametrize("norm", DUAL)
def test_a_bounded_attack_succeeds_just_above_the_least_bound_and_not_under_it(norm, device):
    budgets = least(norm) * torch.tensor([1.03, 0.97, 1.03])
    waves, fooled = run_bounded(linear(device), norm, budgets, [400] * 3)
    assert fooled.tolist() == [True, False, True]
    assert (waves.cpu().norm(NORMS[norm].order, 1) <= 1.02 * budgets).all()
    assert torch.equal((waves * 2**15).round(), waves * 2**15)


def test_finished_examples_leave_the_batch():
    batches = []
    run_bounded(linear(batches=batches), "linf", least("linf"), [1, 4, 2])
    assert batches == [3, 2, 1, 1, 3]


@pytest.mark.parametrize(("norm", "slack"), [("l2", 1.05), ("linf", 1.4)])
def test_carlini_wagner_comes_near_the_least_norm(norm, slack, device):
    waves, fooled = run_carlini(linear(device), norm, 3e-4, rounds=12)
    ratios = waves.cpu().norm(NORMS[norm].order, 1) / least(norm)
    assert fooled.all() and (ratios >= 1).all() and (ratios < slack).all()


def test_carlini_wagner_l2_does_not_overshoot_with_few_steps_and_a_large_rate():
    waves, fooled = run_carlini(linear(), "l2", 0.1, rounds=4, steps=10)
    assert fooled.all() and (waves.norm(dim=1) < 1.1 * least("l2")).all()


@pytest.mark.parametrize("norm", ["l0", "l2", "linf"])
def test_a_success_that_only_the_rounded_model_sees_does_not_count(norm):
    plain = linear()

    def logits(waves, rows):
        return plain.logits(waves * torch.is_grad_enabled(), rows)

    assert not run_carlini(Target(plain.clean, plain.labels, logits, 0.01), norm, 3e-3, 3)[1].any()


def test_carlini_wagner_l0_changes_about_the_one_sample_that_is_enough(device):
    waves, fooled = run_carlini(linear(device), "l0", 3e-3)
    assert fooled.all() and (waves != 0).sum(1).max() <= 2


def test_they_are_no_weaker_than_the_toolboxs():
    evasion = pytest.importorskip("art.attacks.evasion")
    from art.estimators.classification import PyTorchClassifier

    model = torch.nn.Linear(SAMPLES, 2)
    model.weight.data, model.bias.data = (
        torch.stack([0 * WEIGHTS, WEIGHTS]),
        torch.tensor([MARGINS[1], 0]),
    )
    estimator = PyTorchClassifier(
        model, torch.nn.CrossEntropyLoss(), (SAMPLES,), 2, clip_values=(-1, 1), device_type="cpu"
    )
    clean, target = np.zeros((1, SAMPLES), np.float32), linear()

    for norm in DUAL:
        budgets, order = 1.1 * least(norm), NORMS[norm].order
        budget = budgets[1].item()
        theirs = evasion.ProjectedGradientDescent(
            estimator, order, budget, budget / 2, max_iter=200, verbose=False
        )
        ours = run_bounded(target, norm, budgets, [200] * 3)[0][1]
        assert ours @ WEIGHTS > 0.99 * theirs.generate(clean)[0] @ WEIGHTS.numpy()
    theirs = evasion.CarliniL2Method(
        estimator, learning_rate=1e-3, max_iter=10, verbose=False
    ).generate(clean)[0]
    assert theirs @ WEIGHTS.numpy() > MARGINS[1]
    assert run_carlini(target, "l2", 3e-4)[0][1].norm() <= 1.02 * np.linalg.norm(theirs)

    theirs = evasion.CarliniLInfMethod(
        estimator, learning_rate=1e-3, initial_const=5, verbose=False
    ).generate(clean)[0]
    assert theirs @ WEIGHTS.numpy() > MARGINS[1]
    assert run_carlini(target, "linf", 1e-3)[0][1].abs().max() <= 1.02 * np.abs(theirs).max()

    as_image = PyTorchClassifier(
        torch.nn.Sequential(torch.nn.Flatten(), model),
        torch.nn.CrossEntropyLoss(),
        (SAMPLES, 1, 1),
        2,
        clip_values=(-1, 1),
        device_type="cpu",
    )
    theirs = evasion.CarliniL0Method(
        as_image, 0.01, binary_search_steps=2, max_iter=3, initial_const=1, verbose=False
    ).generate(clean[..., None, None])
    assert theirs.ravel() @ WEIGHTS.numpy() > MARGINS[1]
    assert run_carlini(target, "l0", 3e-3)[0][1].count_nonzero() <= np.count_nonzero(theirs)


@pytest.mark.parametrize("algorithm", ALGORITHMS[1:])
def test_an_examples_attack_does_not_depend_on_its_batch(algorithm):
    plain = linear()
    whole = Target(plain.clean, plain.labels, lambda x, rows: 9 * plain.logits(20 * x, rows))
    last = Target(
        whole.clean[2:], whole.labels[2:], lambda waves, rows: whole.logits(waves, rows + 2)
    )
    together, _ = attack(algorithm, whole, [generator(i, SEED) for i in range(3)], 30, False)
    alone, _ = attack(algorithm, last, [generator(2, SEED)], 30, False)
    assert together[2].any()
    torch.testing.assert_close(together[2:], alone, atol=2**-14, rtol=0)
