"""Embedding, gauges and the simulated chip."""

import dimod
import numpy as np
import pytest
from oracles import all_bits, make_case

import ctxmix_qubo as cq
from ctxmix_qubo.samplers.leap.chip import Placement, ideal_chip


@pytest.mark.parametrize("topology", ["pegasus", "zephyr"])
@pytest.mark.parametrize("size", range(1, 11))
def test_whole_chains_keep_every_energy_difference_in_any_gauge(topology, size):
    chip, bits = ideal_chip(topology, 3), all_bits(size)
    bqm = dimod.generators.gnp_random_bqm(size, 1, "BINARY", random_state=size)
    placement = Placement(
        chip.clique(size, 0), np.random.default_rng(size).choice([-1, 1], size).tolist()
    )
    physical = placement.embed(bqm, chip, 2.0)
    qubits = [qubit for chain in placement.chains for qubit in chain]
    spins = np.repeat((2 * bits - 1) * placement.gauge, list(map(len, placement.chains)), axis=1)
    assert all(chip.graph.has_edge(*edge) for edge in physical.quadratic)
    assert np.ptp(physical.energies((spins, qubits)) - bqm.energies((bits, range(size)))) < 1e-9
    decoded, broken = placement.unembed(spins, {qubit: i for i, qubit in enumerate(qubits)})
    assert (decoded == bits).all()
    assert not broken.any()


def test_broken_chains_go_to_the_majority():
    bits, broken = Placement([[0, 1, 2], [3]], [1, -1]).unembed(np.array([[-1, 1, 1, 1]]), range(4))
    assert (bits.tolist(), broken.tolist()) == ([[1, 0]], [0.5])


def test_raw_reads_beat_rounding_and_chance_and_are_called_a_simulation():
    problem, grid = (
        make_case(0, 32, events=2000, symbols=2, flavour="correlated").problem(),
        cq.Grid(-2, 2, 1 / 8),
    )
    simulated, drowned = (
        cq.fit(problem, grid, sampler=cq.QpuSim(size=6, noise=noise)) for noise in (1, 100)
    )
    assert simulated.search.sampler_loss < min(
        simulated.baselines.rounding, drowned.search.sampler_loss
    )
    assert drowned.loss <= drowned.baselines.rounding
    assert "simulation" in simulated.search.sampler
    assert simulated.search.details["jobs"] <= 4


def test_a_model_too_large_is_refused_with_the_size_that_fits():
    with pytest.raises(cq.InputError, match="Z2 holds at most 24"):
        cq.dry_run(
            make_case(0, 10, symbols=30).problem(),
            reduction=cq.Window(4),
            sampler=cq.QpuSim(size=2),
        )
