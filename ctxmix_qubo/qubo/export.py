"""Files for other solvers: the QUBO, and the record that decodes their samples."""

import shutil
from pathlib import Path

import numpy as np

from ctxmix_qubo.problem.provenance import SavedSource
from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.qubo.saved import SavedQubo
from ctxmix_qubo.support import files
from ctxmix_qubo.support.documents import Document
from ctxmix_qubo.support.files import Json, PathLike


class SavedExport(Document, kw_only=True):
    KIND, VERSION = "qubo", 2

    source: SavedSource | None
    beta_range: tuple[float, float] | None
    meanings: list[str]
    decoder: SavedQubo


def export_paths(stem: PathLike) -> list[Path]:
    return [Path(f"{stem}{suffix}") for suffix in (".bqm", ".coo", ".json")]


def export_qubo(qubo: Qubo, stem: PathLike) -> list[Path]:
    """Write STEM.bqm (dimod's format), STEM.coo (text) and STEM.json (the decoder)."""
    source = qubo.problem.origin.source
    record = SavedExport(
        source=SavedSource.of(source) if source else None,
        beta_range=qubo.beta_range,
        meanings=qubo.meanings,
        decoder=SavedQubo.of(qubo),
    )
    binary, text, json = paths = export_paths(stem)
    # Nested, so that a failure leaves all three old files, and never a mismatched set.
    with (
        files.replacing(binary) as bqm_file,
        files.replacing(text) as coo_file,
        qubo.bqm.to_file() as spooled,
    ):
        shutil.copyfileobj(spooled, bqm_file)
        coo_file.write(_coo_text(qubo).encode())
        bqm_file.flush()
        coo_file.flush()
        record.save(json)
    return paths


def _coo_text(qubo: Qubo) -> str:
    """One "i j bias" line for each term. dimod's own writer keeps only six decimals."""
    linear, (rows, columns, couplings), offset = qubo.bqm.to_numpy_vectors(
        range(qubo.num_variables), sort_indices=True
    )
    terms = [(i, i, bias) for i, bias in enumerate(linear)]
    terms += zip(np.minimum(rows, columns), np.maximum(rows, columns), couplings, strict=True)
    lines = (f"{i} {j} {np.format_float_positional(bias, trim='0')}\n" for i, j, bias in terms)
    return f"# vartype=BINARY\n# offset={float(offset)!r}\n" + "".join(lines)


def load_decoder(path: PathLike) -> tuple[Qubo, Json | None]:
    """The QUBO in an exported STEM.json, ready to `decode`, and where its data came from."""
    saved = SavedExport.load(path)
    return saved.decoder.qubo(saved.beta_range), saved.source.plain() if saved.source else None
