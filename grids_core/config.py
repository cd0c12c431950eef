"""A study's settings: their defaults, their limits, and errors that say what to change."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from grids_core.errors import GridsError

Benign = Literal["gaussian", "white", "babble", "speech"]
Attack = Literal["pgd-mse", "pgd-ctc"]
BENIGN: tuple[str, ...] = get_args(Benign)
ATTACKS: tuple[str, ...] = get_args(Attack)
FOLDS = 5
FIXED_K = (50, 100)  # always reported, because the selection rule favours the effect it reports


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _each_once(values: list[Any]) -> list[Any]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"lists {value!r} twice; remove one")
    return values


Item = TypeVar("Item")
Distinct = Annotated[list[Item], AfterValidator(_each_once)]
Integer = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Count = Annotated[Integer, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
Neighbours = Annotated[Integer, Field(ge=2, le=2000)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        validate_default=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_nulls(cls, given: Any) -> Any:
        """Snakemake's --config hands nested values over as text."""
        if given is None:  # a section with all of its keys commented out
            return {}
        if not isinstance(given, Mapping):
            return given
        return {k: None if v in ("null", "None", "~") else v for k, v in given.items()}


class Corpus(Section):
    path: UserPath
    """A LibriSpeech tree, a folder of audio, a Kaldi data folder, or a manifest."""
    min_seconds: Annotated[Number, Field(ge=0)] | None = None
    """Leave out shorter utterances."""
    max_seconds: Positive | None = None
    """Leave out longer utterances."""
    max_utterances: Count | None = None
    """Use only this many: a seeded choice, spread over speakers."""
    download: Literal["test-clean"] | None = None
    """The part of LibriSpeech to download to `path`, if nothing is there."""
    skip_unusable: bool = False
    """Leave unusable recordings out of every condition. Otherwise they stop the run."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_seconds and self.max_seconds and self.min_seconds > self.max_seconds:
            raise ValueError("min_seconds is above max_seconds; swap them")
        return self


class Model(Section):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$")]
    """Its name in folders and tables."""
    checkpoint: str
    """Hub name or folder of a wav2vec 2.0, WavLM or HuBERT model with a CTC head."""
    encoder: str | None = None
    """Another checkpoint for hidden states and the MSE attack."""
    revision: str | None = None
    """The hub commit or branch of `checkpoint`. Otherwise, the newest when it is first fetched."""


class Babble(Section):
    path: UserPath | None = None
    """A babble recording, or a folder of them. Otherwise, six other speakers of the corpus."""


class Pgd(Section):
    steps: Count = 300
    """Gradient steps of each attack."""
    eta: Positive = 0.01
    """The base step, as a share of the SNR budget."""


class Lid(Section):
    k: Annotated[Distinct[Neighbours], Field(min_length=1)] = [10, 20, 50, 100, 200]
    """Neighbourhood sizes for the selection rule. 50 and 100 are always reported too."""
    queries: Count | None = None
    """Estimate from this many sampled frames, against all frames. Otherwise, from every frame."""
    search: Literal["auto", "exact", "faiss"] = "auto"
    """`auto` shortlists large pools in low precision; `exact` and `faiss` do so in float32."""
    memory_gb: Annotated[Number, Field(ge=2)] = 8
    """A LID job's limit on memory. A larger pool is searched in parts."""


class Detector(Section):
    k: Neighbours = 50
    """The neighbourhood size of the detector's features."""
    c: Positive = 1.0
    """The inverse strength of its logistic regression's L2 penalty."""


class Signatures(Section):
    attacks_per_algorithm: Count = 2000
    max_steps: Count = 200
    crop_seconds: Positive = 4
    epochs: Count = 20


class Config(Section):
    results: UserPath = Path("results")
    """Where everything is written."""
    seed: Integer = 0
    """Of noise, attack starts, samples and folds."""
    corpus: Corpus
    models: Annotated[list[Model], Field(min_length=1)] = [
        Model(name="wav2vec2", checkpoint="facebook/wav2vec2-base-960h")
    ]
    perturbations: Distinct[Literal[Benign, Attack]] = [
        "gaussian",
        "babble",
        "speech",
        "pgd-mse",
        "pgd-ctc",
    ]
    """Any of gaussian, white, babble, speech, pgd-mse and pgd-ctc. Clean speech always runs."""
    snrs: Distinct[Annotated[Number, Field(ge=-40, le=100)]] = [0, 10, 20, 30, 40]
    """Target signal-to-noise ratios, in dB."""
    babble: Babble = Babble()
    pgd: Pgd = Pgd()
    lid: Lid = Lid()
    detector: Detector = Detector()
    signatures: Signatures = Signatures()
    """Reserved for the attack-signature study. No rule reads it."""
    keep_embeddings: bool = False
    """Keep the hidden states, 1.8 MB for each second of audio with a base model."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU if there is one."""
    precision: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    """Of attacks. Hidden states and transcripts are always computed in float32."""
    batch_seconds: Positive | None = None
    """Audio in one batch. Otherwise, 16 s on a CPU and as much as fits on a GPU."""
    shard_seconds: Positive = 2000
    """The most audio in one job."""

    @model_validator(mode="after")
    def _usable_as_paths(self) -> Self:
        names = [model.name.lower() for model in self.models]
        if len(set(names)) < len(names):
            raise ValueError("models: two have the same name; rename one")
        if set("{}") & set(str(self.results)):
            raise ValueError("results: Snakemake reads braces as wildcards; choose another folder")
        return self

    @property
    def ks(self) -> list[int]:
        """Every neighbourhood size that the one search must serve."""
        return sorted({*self.lid.k, *FIXED_K, self.detector.k})


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise GridsError(f"{path} is not YAML: {error}") from error
    if not isinstance(settings, dict):
        raise GridsError(f"{path} should hold lines of `key: value`")
    return settings


def parse_config(given: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate({"corpus": {}, **given})
    except ValidationError as error:
        raise config_error(*(explain(Config, problem) for problem in error.errors())) from None


def config_error(*problems: str) -> GridsError:
    return GridsError("\n  ".join(["the config cannot be used:", *problems]))


def explain(root: type[Section], problem: Any) -> str:
    """One of pydantic's errors as the key and the fix."""
    place, kind, value = problem["loc"], problem["type"], problem["input"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    if kind == "extra_forbidden":
        known = _keys_at(root, place[:-1])
        close = difflib.get_close_matches(str(place[-1]), known, 1)
        fix = f"did you mean `{close[0]}`?" if close else f"the keys here are {', '.join(known)}"
        return f"{key}: unknown key; {fix}"
    if kind == "missing":
        return f"{key}: required; add it"
    if kind == "list_type":
        return f"{key}: should be a list; write `{place[-1]}: [{value}]`"
    if kind == "model_type":
        return f"{key}: is {value!r}, but should hold keys: {', '.join(_keys_at(root, place))}"
    if kind == "string_pattern_mismatch":
        return f"{key}: is {value!r}; use only letters, digits, '_', '-' and '.'"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(value, Mapping | list):
        return f"{key}: {message}" if key else message
    return f"{key}: is {value!r}, but {message}"


def _keys_at(section: Any, place: tuple[str | int, ...]) -> list[str]:
    for part in place:
        is_index = isinstance(part, int)
        section = get_args(section)[0] if is_index else section.model_fields[part].annotation
    return list(section.model_fields)
