"""Sample a table's QUBO until its known ground state turns up."""

from dataclasses import replace
from itertools import count

from ctxmix_qubo.progress import track
from ctxmix_qubo.qubo.model import Qubo
from ctxmix_qubo.samplers.base import Run
from ctxmix_qubo.solution import Solution


def search_table(qubo: Qubo, run: Run, sampler: str, stand_in: bool) -> Solution:
    """The sampler's best weights. After a miss, `stand_in` gives the table's optimum instead."""
    import dimod

    decoder, batches = qubo.decoder, []
    for _ in track(count(), "sampler calls"):
        batches.append(run.sample(qubo).change_vartype("BINARY"))
        reached = decoder.at_ground(qubo.decode_all(batches[-1])).any()
        if reached or run.exhausted:
            break
    samples = dimod.concatenate(batches)
    decoded = qubo.decode_all(samples)
    if decoded.valid.any() or not stand_in:
        solution = decoder.decode(samples, qubo.problem, sampler)
        search = solution.search
    else:
        reads = int(decoded.counts.sum())
        search = decoder.search(sampler, reads=reads, valid_share=0.0, reached_ground_state=False)
    assert search is not None
    search = replace(search, steps=len(batches), details=search.details | run.details())
    if reached:
        return replace(solution, search=search)
    miss = f"The sampler missed the ground state in {search.reads:,} reads"
    if not stand_in:
        return replace(solution, search=search).with_notes(f"{miss}; these are its best weights.")
    assert decoder.reference.best_weights is not None
    solution = decoder.solution(decoder.reference.best_weights, qubo.problem, search)
    return solution.with_notes(f"{miss}; these weights were read from the table.")
