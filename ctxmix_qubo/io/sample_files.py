"""Samples that another solver wrote."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from ctxmix_qubo.io.paths import load_arrays
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import PathLike

_FORMATS = "a .npy array, dimod's SampleSet as JSON, or text with one sample on each line"


def read_samples(path: PathLike) -> Any:
    """Anything that `Decoder.decode_all` takes."""
    import dimod

    if Path(path).suffix.lower() == ".npy":
        return np.atleast_2d(load_arrays(path))
    data = Path(path).read_bytes()
    try:
        if Path(path).suffix.lower() != ".json":
            return _from_lines(path, data.decode(json.detect_encoding(data)).splitlines())
        saved = json.loads(data)
        if isinstance(saved, dict) and saved.get("type") == "SampleSet":
            return dimod.SampleSet.from_serializable(saved)
        samples = saved if isinstance(saved, list) else [saved]
        if isinstance(samples[0], dict):
            return [{int(variable): bit for variable, bit in sample.items()} for sample in samples]
        return np.atleast_2d(samples)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not {_FORMATS}: {error}") from None


def _from_lines(path: PathLike, lines: list[str]) -> np.ndarray:
    rows: list[list[float]] = []
    for number, line in enumerate(lines, 1):
        cells = re.findall(r"[^\s,;\"]+", line.partition("#")[0])
        cells = list(cells[0]) if len(cells) == 1 and cells[0].isdigit() else cells
        if not all(re.fullmatch(r"[-+]?[01](\.0*)?([eE][-+]?0+)?", cell) for cell in cells):
            raise InputError(f"{path}, line {number}: a sample holds only 0 and 1, or -1 and +1")
        if cells and rows and len(cells) != len(rows[0]):
            raise InputError(f"{path}, line {number} has {len(cells)} bits, not {len(rows[0])}")
        rows += [[float(cell) for cell in cells]] if cells else []
    if not rows:
        raise InputError(f"{path} holds no samples; it should be {_FORMATS}")
    return np.array(rows, dtype=np.int8)
