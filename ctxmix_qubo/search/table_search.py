"""Sample a table's QUBO until its known ground state turns up."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.decoder import Decoder
from ctxmix_qubo.qubo.model import Qubo
from ctxmix_qubo.samplers.base import Run
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.progress import track


def search_table(qubo: Qubo, run: Run, sampler: str, stand_in: bool) -> Solution:
    batches = []
    for _ in track(count(), "sampler calls"):
        batches.append(run.sample(qubo).change_vartype("BINARY"))
        if qubo.decoder.at_ground(qubo.decode_all(batches[-1])).any() or run.exhausted:
            break
    return table_solution(qubo.decoder, qubo.problem, batches, sampler, run.details(), stand_in)


def table_solution(
    decoder: Decoder,
    problem: Problem | None,
    batches: Sequence[Any],
    sampler: str,
    details: Json,
    stand_in: bool,
) -> Solution:
    """The sampler's best weights. After a miss, `stand_in` gives the table's optimum instead."""
    import dimod

    decoded = decoder.decode_all(dimod.concatenate(batches))
    weights, loss = None, None
    if decoded.valid.any() or not stand_in:
        weights, loss = decoded.best(problem)
    search = replace(decoder.summary(decoded, loss, sampler, details), steps=len(batches))
    notes = []
    if not search.reached_ground_state:
        notes = [f"The sampler missed the ground state in {search.reads:,} reads."]
        if stand_in:
            weights = decoder.reference.best_weights
            notes.append("These weights were read from the table, and are not the sampler's.")
    assert weights is not None
    return decoder.solution(weights, problem, search).with_notes(*notes)
