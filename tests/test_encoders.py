import json
from contextlib import nullcontext

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import grids_core as grids
from grids_core.encoders import batching
from grids_core.encoders.checkpoint import Checkpoint
from grids_core.encoders.encoder import Encoder
from grids_core.encoders.packing import packed_weights
from grids_core.encoders.vocabulary import Vocabulary
from tests.helpers import ARCHITECTURES, noise, relative_error, save_tiny_model, save_tiny_whisper

# The shortest possible, lengths close enough to share a group, and ones that are not whole frames.
LENGTHS = [400, 16_000, 719, 15_361, 720, 15_680, 5_003]


def through_transformers(model, folder, wave):
    extractor = transformers.Wav2Vec2FeatureExtractor.from_pretrained(folder)
    values = extractor(wave, sampling_rate=16_000, return_tensors="pt").input_values
    states = model.base_model(values, output_hidden_states=True)
    hidden = torch.cat([*states.hidden_states[1:-1], states.last_hidden_state])
    return hidden.numpy(), model.lm_head(states.last_hidden_state)[0].argmax(1).tolist()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_hidden_states_equal_transformers_alone(architecture, tmp_path, device, either_layout):
    model = save_tiny_model(tmp_path, architecture, normalise=architecture != "wavlm-base")
    waves = [noise(length, seed) + 0.02 for seed, length in enumerate(LENGTHS)]
    encoder = grids.load_encoder(tmp_path, device=device)
    with packed_weights():
        packed = encoder.encode(waves)
    for wave, *outputs in zip(waves, encoder.encode(waves), packed, strict=True):
        hidden, path = through_transformers(model, tmp_path, wave)
        for output in outputs:
            assert output.hidden.shape == hidden.shape and output.hidden.dtype == np.float32
            assert max(map(relative_error, output.hidden, hidden)) < 1e-4
            assert output.text == encoder.recogniser.vocabulary.decode(path)


def test_a_separate_encoder_gives_the_layers_and_the_checkpoint_the_text(tiny_checkpoint, tmp_path):
    model = save_tiny_model(tmp_path, "hubert-large", seed=1)
    model.base_model.save_pretrained(tmp_path)  # without its head
    wave = noise(6000)
    (both,) = grids.load_encoder(tiny_checkpoint, tmp_path).encode([wave])
    assert relative_error(both.hidden, through_transformers(model, tmp_path, wave)[0]) < 1e-4
    assert both.text == grids.load_encoder(tiny_checkpoint).transcribe([wave])[0] != ""
    assert grids.load_encoder(tmp_path).encode([wave])[0].text is None


def test_a_saved_copy_gives_the_same_states(tiny_checkpoint, tmp_path):
    encoder, waves = grids.load_encoder(tiny_checkpoint), [noise(3000)]
    encoder.recogniser.save(tmp_path / "copy")
    (copy,) = Encoder(Checkpoint.load(tmp_path / "copy")).encode(waves)
    (original,) = encoder.encode(waves)
    assert np.array_equal(copy.hidden, original.hidden) and copy.text == original.text


def test_a_callers_autocast_does_not_reach_the_measurement(tiny_checkpoint, device):
    encoder, waves = grids.load_encoder(tiny_checkpoint, device=device), [noise(3000)]
    with torch.autocast(device, torch.bfloat16):
        (inside,) = encoder.encode(waves)
    assert np.array_equal(inside.hidden, encoder.encode(waves)[0].hidden)


@pytest.mark.parametrize(
    ("wave", "message"),
    [
        (noise(399), "399 samples"),
        (np.zeros((2, 800), np.float32), "shape"),
        (np.ones(800, np.int16), "int16"),
        (np.full(800, np.nan), "NaN"),
        (np.zeros(301 * 16_000, np.float32), "longer than 300 s"),
    ],
)
def test_unusable_waves_are_named(tiny_checkpoint, wave, message):
    with pytest.raises(grids.GridsError, match=rf"waves\[1\].*{message}"):
        grids.load_encoder(tiny_checkpoint).encode([noise(800), wave])


def test_pickled_weights_are_refused(tmp_path):
    model = save_tiny_model(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(grids.GridsError, match="safetensors"):
        grids.load_encoder(tmp_path)


def test_missing_weights_are_not_filled_with_random_ones(tmp_path):
    save_tiny_model(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    del weights["lm_head.weight"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(grids.GridsError, match=r"lm_head\.weight"):
        grids.load_encoder(tmp_path)


def test_a_checkpoints_own_code_is_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(grids.GridsError):
        grids.load_encoder(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_labels_follow_the_vocabularys_case_and_accents():
    lower = Vocabulary(["", " ", "'", "a", "c", "e", "f", "s"], blank=0)
    assert lower.labels("CAFÉ’S, a 7!") == [4, 3, 6, 5, 2, 7, 1, 3]
    assert lower.unwritable("CAFÉ’S, a 7!") == "7"
    assert Vocabulary(["", "e", "é"], blank=0).labels("Ée") == [2, 1]
    assert lower.decode([1, 3, 3, 0, 3, 1, 0, 1, 4, 1]) == "aa c"


@pytest.mark.parametrize("seed", range(5))
def test_batches_hold_each_utterance_once_and_keep_to_their_size(seed):
    samples = np.random.default_rng(seed).integers(400, 160_000, 50).tolist()
    batches = batching.batches(samples, 20)
    assert sorted(index for batch in batches for index in batch) == list(range(50))
    assert max(sum(samples[i] for i in batch) for batch in batches) <= 20 * 16_000 + max(samples)


def test_a_batch_that_runs_out_of_memory_is_halved():
    def run(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return [index * 10 for index in batch]

    assert batching.within_memory(run, [3, 1, 4, 2, 0]) == [30, 10, 40, 20, 0]


@pytest.mark.parametrize("weights", [nullcontext, packed_weights])
def test_whispers_encoder_equals_transformers_without_the_padding(
    tmp_path, device, either_layout, weights
):
    model, extractor = save_tiny_whisper(tmp_path), transformers.WhisperFeatureExtractor()
    waves = [noise(length, seed) for seed, length in enumerate([30_000, 9_000, 8_700, 400])]
    with weights():
        encoded = grids.load_encoder(tmp_path, device=device).encode(waves)
    for wave, found in zip(waves, encoded, strict=True):
        pieces = np.split(wave, range(12_800, len(wave), 12_800))
        mels = extractor(
            pieces, sampling_rate=16_000, max_length=12_800, return_tensors="pt"
        ).input_features
        states = torch.stack(model.encoder(mels, output_hidden_states=True).hidden_states[1:])
        assert found.text is None and found.hidden.shape[1] == (len(wave) - 80) // 320
        assert (
            relative_error(found.hidden, states.flatten(1, 2)[:, : found.hidden.shape[1]].numpy())
            < 1e-4
        )
