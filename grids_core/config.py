"""A study's settings: their defaults, their limits, and errors that say what to change."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import UnionType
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
from grids_core.recipes import DEFAULT_TARGET

Benign = Literal["gaussian", "white", "babble", "speech"]
Attack = Literal[
    "pgd-mse", "pgd-ctc", "pgd-target", "pgd-linf", "pgd-l1", "pgd-l2", "fgsm", "iter-fgsm"
]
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
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$")]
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
    ids: Annotated[Distinct[str], Field(min_length=1)] | None = None
    """Use only the utterances with these ids."""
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
    name: Name
    """Its name in folders and tables."""
    checkpoint: str
    """Hub name or folder of a wav2vec 2.0, WavLM, HuBERT or Whisper model. WER needs a CTC head."""
    encoder: str | None = None
    """Another checkpoint for hidden states and the MSE attack."""
    revision: str | None = None
    """The hub commit or branch of `checkpoint`. Otherwise, the newest when it is first fetched."""


class Babble(Section):
    path: UserPath | None = None
    """A babble recording, or a folder of them. Otherwise, six other speakers of the corpus."""


class Own(Section):
    name: Name
    noise: UserPath | None = None
    audio: UserPath | None = None
    attack: bool = False

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.noise is None) == (self.audio is None):
            raise ValueError("give either `noise`, to mix in, or `audio` that is already processed")
        if self.name.lower() in ("clean", *BENIGN, *ATTACKS):
            raise ValueError(f"{self.name} is a built-in perturbation; choose another name")
        return self


class Pgd(Section):
    steps: Count = 300
    """Gradient steps of each attack."""
    eta: Positive = 0.01
    """The base step, as a share of the SNR budget."""
    target: Annotated[str, Field(pattern=r"\w")] = DEFAULT_TARGET
    """What `pgd-target` makes the model hear: as many of these words as the audio can hold."""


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


class Monitor(Section):
    enabled: bool = True
    """Fit and test a monitor, if the study has an attack and a benign perturbation."""
    false_alarms: Annotated[Number, Field(gt=0, lt=0.5)] = 0.01
    """The share of benign recordings that it may call attacks."""
    max_utterances: Annotated[Integer, Field(ge=FOLDS)] = 200
    """Of each condition, to learn from."""
    channels: Count = 8
    """Further benign versions of each utterance: noises, rooms, codecs and so on."""
    corpus: Corpus | None = None
    """More benign speech, which is never attacked and so costs little: {path: ...}."""


class Signatures(Section):
    attacks_per_algorithm: Count = 2000
    """Successful attacks on the speaker classifier. The other victims get a share of this."""
    max_steps: Count = 200
    """A bound on the steps of one restart or bisection of an attack."""
    crop_seconds: Annotated[Number, Field(ge=0.2, le=30)] = 4
    """The most of an utterance that is attacked or trained on at once."""
    epochs: Count = 20
    """The most for any network. An extractor stops sooner if it no longer improves."""
    sign_steps: bool = False
    """Let PGD-L1 and PGD-L2 step by the gradient's sign, as the published recipe does."""
    trials: UserPath | None = None
    """A VoxCeleb trial list. Otherwise, a fifth of the speakers are kept for verification."""
    trial_audio: UserPath | None = None
    """The folder at which its paths start. Otherwise, the corpus."""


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
    """Also white, pgd-target, pgd-linf, pgd-l1, pgd-l2, fgsm and iter-fgsm. Clean always runs."""
    own_perturbations: list[Own] = []
    """Each is {name, noise: FOLDER}, mixed in at every SNR, or {name, audio: FOLDER} of recordings
    that are already processed and named by utterance id. Add `attack: true` to an attack."""
    snrs: Distinct[Annotated[Number, Field(ge=-40, le=100)]] = [0, 10, 20, 30, 40]
    """Target signal-to-noise ratios, in dB."""
    babble: Babble = Babble()
    pgd: Pgd = Pgd()
    lid: Lid = Lid()
    detector: Detector = Detector()
    monitor: Monitor = Monitor()
    signatures: Signatures = Signatures()
    """For the target `signatures`."""
    keep_embeddings: bool = False
    """Keep the hidden states, 1.8 MB for each second of audio with a base model."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU if there is one."""
    precision: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    """Of attacks and speaker training. Hidden states and transcripts stay in float32."""
    batch_seconds: Positive | None = None
    """Audio in one batch. Otherwise, 16 s on a CPU and as much as fits on a GPU."""
    shard_seconds: Positive = 2000
    """The most audio in one job."""

    @model_validator(mode="before")
    @classmethod
    def _own_may_be_listed_too(cls, given: Any) -> Any:
        with suppress(TypeError, KeyError):  # left for the fields' own messages
            own = [each["name"] for each in given["own_perturbations"]]
            if isinstance(given["perturbations"], list):
                return given | {
                    "perturbations": [p for p in given["perturbations"] if p not in own]
                }
        return given

    @model_validator(mode="after")
    def _usable_as_paths(self) -> Self:
        for key in ("models", "own_perturbations"):
            names = [each.name.lower() for each in getattr(self, key)]
            if len(set(names)) < len(names):
                raise ValueError(f"{key}: two have the same name; rename one")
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
        if isinstance(section, UnionType):  # an optional section
            section = get_args(section)[0]
    return list(section.model_fields)
