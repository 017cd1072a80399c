"""Leap's answers, as it sent them, turned into dimod's sample sets."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from ctxmix_qubo.samplers.leap.placement import Embedding, Outcome, Placement
from ctxmix_qubo.support.files import Json

if TYPE_CHECKING:
    import dimod


class _QpuAnswer(msgspec.Struct):
    """The arrays travel in base64. Each row of `solutions` is padded to a whole byte."""

    active_variables: bytes
    num_occurrences: bytes
    solutions: bytes


def qpu_outcome(answer: Json, placements: Sequence[Placement], strength: float | None) -> Outcome:
    packed, embedding = msgspec.convert(answer, _QpuAnswer), Embedding(placements)
    active = np.frombuffer(packed.active_variables, "<i4").tolist()
    counts = np.frombuffer(packed.num_occurrences, "<i4").astype(int)
    if counts.min() < 1:
        raise ValueError("a read is counted less than once")
    rows = np.frombuffer(packed.solutions, np.uint8).reshape(len(counts), (len(active) + 7) // 8)
    column = {qubit: place for place, qubit in enumerate(active)}
    bits = np.unpackbits(rows, axis=1)[:, [column[qubit] for qubit in embedding.qubits.tolist()]]
    return Outcome(embedding, strength, embedding.unembed(2 * bits.astype(np.int8) - 1, counts))


def hybrid_samples(answer: Json) -> "dimod.SampleSet":
    import dimod

    return dimod.SampleSet.from_serializable(answer["data"])


def timing(answers: Sequence[Json]) -> Json:
    """In microseconds, summed over the jobs, except for the times of a single read."""
    total: Json = {}
    for answer in answers:
        stated = answer["timing"] if "timing" in answer else answer["data"].get("info", {})
        for name, value in stated.items():
            if isinstance(value, int | float):
                total[name] = value + (0 if name.endswith("per_sample") else total.get(name, 0))
    return total
