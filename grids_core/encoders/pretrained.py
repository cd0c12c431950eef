"""Reading a checkpoint from the hub or a folder. The only module that imports transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers.utils.hub import cached_file, extract_commit_hash

from grids_core.encoders.checkpoint import Architecture, Checkpoint
from grids_core.encoders.layers import ACTIVATIONS
from grids_core.encoders.vocabulary import Vocabulary
from grids_core.errors import GridsError
from grids_core.units import FRAME_SAMPLES, MIN_SAMPLES

MODEL_TYPES = ("wav2vec2", "wavlm", "hubert", "whisper")
WHISPER_NAMES = {
    "self_attn_layer_norm": "layer_norm",
    "self_attn": "attention",
    "fc1": "feed_forward.intermediate_dense",
    "fc2": "feed_forward.output_dense",
}


def read_pretrained(name: str | Path, revision: str | None = None) -> Checkpoint:
    """Weights are read from safetensors only, and a checkpoint's own code is never run."""
    options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    with _explained(name):
        config = transformers.AutoConfig.from_pretrained(name, **options)
        _check_supported(config)
        has_head = any(kind.endswith("ForCTC") for kind in config.architectures or ())
        loader = transformers.AutoModelForCTC if has_head else transformers.AutoModel
        model, report = loader.from_pretrained(
            name, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **options
        )
        # transformers fills what is missing with random numbers. Only training uses this one.
        missing = sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key)
        if missing:
            raise GridsError(f"it lacks {len(missing)} weights, such as {missing[0]}")
        commit = extract_commit_hash(cached_file(name, "config.json", revision=revision), None)
        if config.model_type == "whisper":
            return _whisper_encoder(model, str(name), commit)
        extractor = transformers.Wav2Vec2FeatureExtractor.from_pretrained(name, revision=revision)
        vocabulary = None
        if has_head:
            tokenizer = transformers.Wav2Vec2CTCTokenizer.from_pretrained(name, revision=revision)
            vocabulary = _vocabulary(tokenizer, config)
    return from_model(model, str(name), commit, extractor.do_normalize, vocabulary)


def from_model(
    model: Any,
    name: str,
    revision: str | None,
    normalise_input: bool,
    vocabulary: Vocabulary | None,
) -> Checkpoint:
    """A transformers model's architecture and weights."""
    config, base = model.config, model.base_model
    weights = {k: w for k, w in base.state_dict().items() if "parametrizations" not in k}
    weights["encoder.pos_conv_embed.conv.weight"] = base.encoder.pos_conv_embed.conv.weight
    if vocabulary:
        weights |= model.lm_head.state_dict(prefix="lm_head.")
    architecture = Architecture(
        kernels=list(config.conv_kernel),
        strides=list(config.conv_stride),
        group_norm=config.feat_extract_norm == "group",
        norm_first=config.do_stable_layer_norm,
        normalise_input=normalise_input,
        layers=config.num_hidden_layers,
        width=config.hidden_size,
        heads=config.num_attention_heads,
        position_groups=config.num_conv_pos_embedding_groups,
        norm_epsilon=config.layer_norm_eps,
        convolution_activation=config.feat_extract_activation,
        activation=config.hidden_act,
        max_bucket_distance=config.max_bucket_distance if config.model_type == "wavlm" else None,
    )
    frozen = {key: weight.detach().contiguous() for key, weight in weights.items()}
    return Checkpoint(name, revision, architecture, frozen, vocabulary)


def _whisper_encoder(model: Any, name: str, revision: str | None) -> Checkpoint:
    """Under the names of wav2vec 2.0's large blocks, which compute the same."""
    config, weights = model.config, {}
    for key, weight in model.encoder.state_dict().items():
        for theirs, ours in WHISPER_NAMES.items():
            key = key.replace(theirs, ours)
        weights[key] = weight.detach().contiguous()
    for layer in range(config.encoder_layers):
        weights[f"layers.{layer}.attention.k_proj.bias"] = torch.zeros(config.d_model)
    filters = transformers.WhisperFeatureExtractor(feature_size=config.num_mel_bins).mel_filters
    weights["mel_filters"] = torch.from_numpy(filters.T).float().contiguous()
    architecture = Architecture(
        kernels=[MIN_SAMPLES],
        strides=[FRAME_SAMPLES],
        group_norm=False,
        norm_first=True,
        normalise_input=False,
        layers=config.encoder_layers,
        width=config.d_model,
        heads=config.encoder_attention_heads,
        position_groups=1,
        norm_epsilon=1e-5,
        convolution_activation="gelu",
        activation=config.activation_function,
        max_bucket_distance=None,
        is_whisper=True,
    )
    return Checkpoint(name, revision, architecture, weights, None)


def _check_supported(config: Any) -> None:
    if config.model_type not in MODEL_TYPES:
        raise GridsError(f"it is a {config.model_type} model; use one of {', '.join(MODEL_TYPES)}")
    if getattr(config, "add_adapter", False):
        raise GridsError("its output is subsampled by an adapter, which is not supported")
    for key in ("hidden_act", "feat_extract_activation", "activation_function"):
        if (activation := getattr(config, key, "gelu")) not in ACTIVATIONS:
            raise GridsError(f"its activation {activation!r} is not one of {list(ACTIVATIONS)}")


def _vocabulary(tokenizer: Any, config: Any) -> Vocabulary:
    spelling = dict.fromkeys(tokenizer.all_special_tokens, "")
    spelling[tokenizer.word_delimiter_token] = " "
    tokens = tokenizer.convert_ids_to_tokens(list(range(config.vocab_size)))
    return Vocabulary([spelling.get(token, token) for token in tokens], tokenizer.pad_token_id)


@contextmanager
def _explained(name: str | Path) -> Iterator[None]:
    """Quieten transformers, and turn its failures into one message."""
    logs = transformers.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise GridsError(
            f"cannot load the checkpoint {name}: {str(error).splitlines()[0].rstrip('.')}. "
            "A checkpoint is a hub name or a folder with config.json, model.safetensors, "
            "preprocessor_config.json and, for a CTC head, vocab.json"
        ) from error
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()
