"""Where a study's checkpoints come from, and what can be known of them without loading one."""

import hashlib
import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors import safe_open

from grids_core.config import Config, config_error
from grids_core.corpus.probe import FileFacts
from grids_core.seeds import digest


class Source(BaseModel):
    name: str
    revision: str | None
    identity: str  # a folder's contents, or a hub name and revision

    def copy_in(self, results: Path, version: str) -> Path:
        return results / "models" / f"{digest(version, self.identity)}.safetensors"


def model_sources(config: Config, facts: FileFacts) -> dict[str, list[Source]]:
    """By model: its checkpoint, then its encoder if it has one."""
    return {
        model.name: [
            _source(f"models[{index}].{key}", name, revision, facts)
            for key, name, revision in (
                ("checkpoint", model.checkpoint, model.revision),
                ("encoder", model.encoder, None),
            )
            if name is not None
        ]
        for index, model in enumerate(config.models)
    }


def describe_copy(path: Path) -> dict[str, Any]:
    with safe_open(path, framework="np") as stored:
        description: dict[str, Any] = json.loads(stored.metadata()["grids"])
    return description


def has_head(source: Source, copy: Path, *, may_download: bool) -> bool:
    """Whether it can transcribe. One that is out of reach is presumed to, until it is fetched."""
    if copy.exists():
        return describe_copy(copy)["vocabulary"] is not None
    try:
        file = Path(source.name, "config.json")
        if not Path(source.name).is_absolute():
            from huggingface_hub import hf_hub_download  # slow to import

            options: Any = {"revision": source.revision, "local_files_only": not may_download}
            file = Path(hf_hub_download(source.name, "config.json", **options))
        kinds = json.loads(file.read_bytes()).get("architectures") or ()
    except (OSError, ValueError):
        return True
    return any(kind.endswith("ForCTC") for kind in kinds)


def _source(key: str, name: str, revision: str | None, facts: FileFacts) -> Source:
    folder = Path(name).expanduser().absolute()
    if folder.is_dir():
        files = sorted([*folder.glob("*.json"), *folder.glob("*.safetensors")])
        if not any(file.suffix == ".safetensors" for file in files):
            raise config_error(
                f"{key}: {folder} has no .safetensors file, and pickled weights are never loaded; "
                "save the model again with `save_pretrained`"
            )
        contents = [facts.get(file, "sha256", partial(_file_digest, file)) for file in files]
        return Source(name=str(folder), revision=None, identity=digest(contents))
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise config_error(
            f"{key}: {folder} is not a folder; name one, or a hub model (owner/name)"
        )
    return Source(name=name, revision=revision, identity=digest(name, revision))


def _file_digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
