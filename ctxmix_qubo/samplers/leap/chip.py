"""From a QUBO to the qubits of a chip and back. The QPU and its simulation share all of this."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxmix_qubo.support.arrays import Floats, Ints
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json

if TYPE_CHECKING:
    import dimod
    import networkx

# Standard deviations of the control errors, from the plots in Ocean's documentation.
FIELD_NOISE = 0.015
COUPLING_NOISE = 0.0125

IDEAL_SIZES = {"pegasus": 16, "zephyr": 12}


@dataclass(frozen=True)
class Chip:
    name: str
    graph: "networkx.Graph"
    h_range: tuple[float, float] = (-4, 4)
    j_range: tuple[float, float] = (-2, 1)

    def clique(self, size: int, seed: int) -> list[list[int]]:
        """Chains that all touch each other. These QUBOs are dense, so that wastes few qubits."""
        if chains := self.find_clique(size, seed):
            return chains
        fits, fails = 0, min(size, self.graph.number_of_nodes())
        while fails - fits > 1:
            middle = min((fits + fails) // 2, fits + 256)
            fits, fails = (middle, fails) if self.find_clique(middle, seed) else (fits, middle)
        raise InputError(
            f"the QUBO has {size} variables, and {self.name} holds at most {fits} that are all "
            "coupled, so it was not submitted. Use fewer models, a window two levels wide, "
            "the binary encoding, or the hybrid sampler"
        )

    def find_clique(self, size: int, seed: int) -> list[list[int]]:
        """As `clique`, but empty where there is no room."""
        from minorminer.busclique import find_clique_embedding

        # Asked for 5 to 8 chains on a Zephyr graph, minorminer 0.2.22 allocates without end.
        asked = 9 if 5 <= size <= 8 and self.graph.graph["family"] == "zephyr" else size
        found = find_clique_embedding(asked, self.graph, seed=seed, use_cache=False)
        return [[int(qubit) for qubit in found[variable]] for variable in range(len(found))][:size]

    def scale(self, physical: "dimod.BinaryQuadraticModel") -> float:
        """What to divide the coefficients by so that they just fill the chip's ranges."""
        fields, (_, _, couplings), _ = physical.to_numpy_vectors()
        pairs = ((fields, self.h_range), (couplings, self.j_range))
        return max(float((v / end).max(initial=0)) for v, ends in pairs for end in ends) or 1.0


@cache
def ideal_chip(topology: str, size: int | None = None) -> Chip:
    """A chip with no missing qubits; by default as large as today's, P16 or Z12."""
    import dwave.graphs

    size = size or IDEAL_SIZES[topology]
    graph = getattr(dwave.graphs, f"{topology}_graph")(size)
    return Chip(f"an ideal {topology.title()} {topology[0].upper()}{size}", graph)


@dataclass(frozen=True)
class Placement:
    """Each variable's chain of qubits, and the gauge: the sign by which each chain is flipped."""

    chains: list[list[int]]
    gauge: list[int]

    @property
    def qubits(self) -> int:
        return sum(map(len, self.chains))

    @property
    def longest_chain(self) -> int:
        return max(map(len, self.chains))

    def embed(
        self, bqm: "dimod.BinaryQuadraticModel", chip: Chip, chain_strength: float
    ) -> "dimod.BinaryQuadraticModel":
        """The Ising model on qubits. Whole chains are flipped, so their couplers stay negative."""
        import dimod
        from dwave.embedding import embed_bqm

        fields, (rows, columns, couplings), _ = bqm.spin.to_numpy_vectors(range(len(self.chains)))
        signs = np.array(self.gauge)
        quadratic = (rows, columns, couplings * signs[rows] * signs[columns])
        flipped = dimod.BQM.from_numpy_vectors(fields * signs, quadratic, 0, "SPIN")
        used = chip.graph.subgraph(qubit for chain in self.chains for qubit in chain)
        return embed_bqm(flipped, dict(enumerate(self.chains)), used, chain_strength=chain_strength)

    def unembed(self, spins: Ints, columns: Mapping[int, int] | range) -> tuple[Ints, Floats]:
        """Bits by majority vote, and each read's share of broken chains.

        A tie follows the chain's first qubit, which favours neither value.
        """
        chains = [spins[:, [columns[qubit] for qubit in chain]] for chain in self.chains]
        votes = np.column_stack([2 * chain.sum(axis=1) + chain[:, 0] for chain in chains])
        broken = np.column_stack([np.ptp(chain, axis=1) > 0 for chain in chains])
        return (votes * self.gauge > 0).astype(np.int8), broken.mean(axis=1)


def default_chain_strength(bqm: "dimod.BinaryQuadraticModel") -> float:
    from dwave.embedding.chain_strength import uniform_torque_compensation

    spins = bqm.change_vartype("SPIN", inplace=False)
    if not spins.num_interactions:
        return max(map(abs, spins.linear.values())) or 1.0
    # Ocean's prefactor of 1.41 broke a quarter of the chains at 64 variables in simulation.
    return float(uniform_torque_compensation(spins, prefactor=2))


def precision_report(physical: "dimod.BinaryQuadraticModel", chip: Chip, placed: Placement) -> Json:
    """How the couplings between chains compare with the chip's control errors."""
    owner: dict[Any, int] = {q: i for i, chain in enumerate(placed.chains) for q in chain}
    between = [j for (u, v), j in physical.quadratic.items() if owner[u] != owner[v] and j]
    sizes = np.abs(between or [0.0]) / chip.scale(physical)
    return {
        "scaled_couplings": [float(sizes.min()), float(sizes.max())],
        "coupling_noise": COUPLING_NOISE,
        "share_below_noise": float((sizes < COUPLING_NOISE).mean()) if between else 0.0,
    }
