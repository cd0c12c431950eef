"""With facebook/wav2vec2-base-960h, which is downloaded on first use."""

import re

import numpy as np
import pytest
import transformers

import grids_core as grids
from grids_core.corpus.listing import list_corpus
from grids_core.wer import word_errors
from tests.helpers import DEMO, LIBRISPEECH, ROOT, needs_librispeech, relative_error
from tests.test_encoders import through_transformers

NAME = "facebook/wav2vec2-base-960h"


@pytest.fixture(scope="module")
def encoder():
    return grids.load_encoder(NAME)


def test_it_understands_the_demo_and_knows_its_revision(encoder):
    listed = list_corpus(DEMO / "manifest.csv")
    heard = encoder.transcribe([grids.read_audio(each.path) for each in listed])
    rates = [word_errors(each.text, text).rate for each, text in zip(listed, heard, strict=True)]
    assert np.mean(rates) < 0.15
    assert re.fullmatch("[0-9a-f]{40}", encoder.recogniser.revision)


@needs_librispeech
def test_hidden_states_of_real_speech_equal_transformers_alone(encoder):
    paths = sorted(LIBRISPEECH.rglob("*.flac"), key=lambda path: path.stat().st_size)
    waves = [grids.read_audio(paths[place]) for place in (0, -1, 100, 600)]
    model = transformers.AutoModelForCTC.from_pretrained(NAME).eval().requires_grad_(False)
    for wave, output in zip(waves, encoder.encode(waves), strict=True):
        hidden, _ = through_transformers(model, NAME, wave)
        assert max(map(relative_error, output.hidden, hidden)) < 1e-4


def test_the_manuals_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S)
    names = {}
    exec(example[1], names)
    assert 2 < 1 / np.mean(1 / names["lids"]) < 50
