"""Named arrays and a JSON description in one safetensors file, with a format version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from grids_core.errors import GridsError
from grids_core.files import atomic

Array = TypeVar("Array")
Arrays = dict[str, np.ndarray]


def write_arrays(
    path: Path, arrays: Mapping[str, np.ndarray], description: Mapping[str, Any], version: int
) -> None:
    whole = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(whole, {"grids": json.dumps({**description, "format": version})}))


def read_arrays(path: Path, version: int) -> tuple[Arrays, dict[str, Any]]:
    """`version` is the newest that the caller can read."""
    try:
        with safe_open(path, framework="np") as stored:
            description = json.loads((stored.metadata() or {})["grids"])
            if description["format"] > version:
                raise GridsError(f"{path} was written by a newer GRIDS; upgrade to read it")
            return {name: stored.get_tensor(name) for name in stored.keys()}, description  # noqa: SIM118
    except (SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise GridsError(f"{path} is damaged, or was not written by GRIDS") from error


def under(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    """Those whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
