"""Small seeded models and recordings."""

import json
import string
import wave as wave_module
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "demo" / "speech"
LIBRISPEECH = ROOT.parent / "shared" / "data" / "LibriSpeech" / "test-clean"
needs_librispeech = pytest.mark.skipif(
    not LIBRISPEECH.is_dir(), reason=f"needs LibriSpeech test-clean in {LIBRISPEECH}"
)

LARGE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
ARCHITECTURES = {
    "wav2vec2-base": ("wav2vec2", {}),
    "wav2vec2-large": ("wav2vec2", LARGE),
    "wav2vec2-mms": ("wav2vec2", LARGE | {"adapter_attn_dim": 8}),
    "wavlm-base": ("wavlm", {"num_buckets": 16, "max_bucket_distance": 30}),
    "wavlm-large": ("wavlm", LARGE | {"num_buckets": 16, "max_bucket_distance": 30}),
    "hubert-base": ("hubert", {"feat_proj_layer_norm": False, "conv_bias": True}),
    "hubert-batch-norm": ("hubert", {"conv_pos_batch_norm": True, "num_conv_pos_embeddings": 15}),
    "hubert-large": ("hubert", LARGE),
}


def save_tiny_model(folder, architecture="wav2vec2-base", *, lower=False, normalise=True, seed=0):
    """Every weight is disturbed, so that no bias is 0 and no gain is 1."""
    import torch
    import transformers

    kind, changes = ARCHITECTURES[architecture]
    letters = string.ascii_lowercase if lower else string.ascii_uppercase
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *letters]
    settings = {
        "vocab_size": len(tokens),
        "hidden_size": 32,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "intermediate_size": 48,
        "conv_dim": [16] * 7,
        "num_conv_pos_embeddings": 16,
        "num_conv_pos_embedding_groups": 4,
    }
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **settings | changes)
    model = transformers.AutoModelForCTC.from_config(config).eval().requires_grad_(False)
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.1 * torch.randn_like(tensor)
    model.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=normalise).save_pretrained(folder)
    return model


def save_tiny_whisper(folder):
    """It hears 0.8 s at a time."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}
    settings = {
        f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in sizes.items()
    }
    model = transformers.WhisperModel(
        transformers.WhisperConfig(d_model=16, max_source_positions=40, **settings)
    )
    for tensor in model.eval().requires_grad_(False).state_dict().values():
        tensor += 0.1 * torch.randn_like(tensor)
    model.save_pretrained(folder)
    return model


def noise(samples, seed=0, level=0.1):
    return (level * np.random.default_rng(seed).standard_normal(samples)).astype(np.float32)


def write_wav(path, wave, rate=16_000):
    """16-bit, through the standard library. `wave` is [samples] or [samples, channels]."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave_module.open(str(path), "wb") as file:
        file.setparams((1 if wave.ndim == 1 else wave.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(wave * 32768).astype("<i2").tobytes())
    return path


def write_corpus(folder, count=6, samples=8000):
    rows = ["path,id,speaker,text"]
    for index in range(count):
        write_wav(folder / f"u{index}.wav", noise(samples + 700 * index, index))
        rows.append(f"u{index}.wav,u{index},speaker{index % 3},a cat {'xyz'[index % 3]}")
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n")
    return folder / "manifest.csv"


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
