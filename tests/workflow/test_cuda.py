"""Both studies and a monitor, made on a GPU, beside the same made on a CPU."""

import shutil

import numpy as np
import polars as pl
import pytest
import torch

import grids_core as grids
from tests.helpers import DEMO

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
RECORDINGS = sorted(DEMO.glob("*.flac"))[:3]


@pytest.fixture(scope="module")
def on_gpu(whole, tmp_path_factory):
    project = whole.copy(tmp_path_factory.mktemp("cuda"))
    shutil.rmtree(project.results)
    project.configure(device="cuda")
    project.run("all", "signatures", "--cores", "all")
    return project


def test_the_same_audio_measures_the_same(whole, on_gpu):
    same_audio = pl.col("perturbation") != "pgd-ctc"
    for table, column in (("layers", "lid"), ("layers", "lid_stable"), ("conditions", "wer")):
        found, expected = (each.table(table).filter(same_audio)[column] for each in (on_gpu, whole))
        np.testing.assert_allclose(found, expected, rtol=2e-3)


def test_its_attacks_have_their_snr(on_gpu):
    attacked = on_gpu.table("utterances").filter(perturbation="pgd-ctc")
    np.testing.assert_allclose(attacked["realised_snr"], [10] * 12, atol=0.05)


def test_its_monitor_says_the_same_on_a_cpu(on_gpu):
    folder = on_gpu.results / "monitor" / "wav2vec2"
    found, expected = (
        list(grids.Monitor(folder, device=each).scan_all(RECORDINGS)) for each in ("cuda", "cpu")
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.verdict == theirs.verdict
        assert ours.attack_score == pytest.approx(theirs.attack_score, abs=0.02)
        assert ours.estimated_wer == pytest.approx(theirs.estimated_wer, abs=0.02)


def test_its_signatures_say_the_same_on_a_cpu(on_gpu):
    waves = list(map(grids.read_audio, RECORDINGS[:2]))
    found, expected = (
        grids.Signatures(on_gpu.results / "signatures", device=each).compare(*waves)
        for each in ("cuda", "cpu")
    )
    assert found == pytest.approx(expected, rel=0.02, abs=0.05)
