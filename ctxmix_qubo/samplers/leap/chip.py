"""A chip's graph and ranges, and where on it copies of a QUBO fit."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxmix_qubo.support.arrays import Ints
from ctxmix_qubo.support.errors import InputError, spelled

if TYPE_CHECKING:
    import networkx

# Standard deviations of the control errors, from the plots in Ocean's documentation.
FIELD_NOISE = 0.015
COUPLING_NOISE = 0.0125

IDEAL_SIZES = {"pegasus": 16, "zephyr": 12}
# For the QPU and its simulation alike: it holds a dense QUBO on the shortest chains.
PREFERRED_TOPOLOGY = "zephyr"

Chains = list[list[int]]  # each variable's qubits


@dataclass(frozen=True)
class Chip:
    name: str
    graph: "networkx.Graph"
    h_range: tuple[float, float] = (-4, 4)
    j_range: tuple[float, float] = (-2, 1)
    _searches: dict[int, tuple[list[Chains], Iterator[Chains]]] = field(default_factory=dict)
    _searching: Any = field(default_factory=Lock)

    @classmethod
    def of(cls, solver: Any) -> "Chip":
        """The working graph of one of Ocean's QPU solvers."""
        properties = solver.properties
        topology, j_range = properties["topology"], properties["j_range"]
        working = {"node_list": properties["qubits"], "edge_list": properties["couplers"]}
        graph = _lattice(topology["type"], *topology["shape"], **working)
        j_range = properties.get("extended_j_range", j_range)
        return cls(solver.name, graph, properties["h_range"], j_range)

    @cached_property
    def couplers(self) -> Ints:
        return np.array(list(self.graph.edges))

    def find_clique(self, size: int, seed: int = 0) -> Chains:
        """Chains that all touch each other, or none. These QUBOs are dense, so few go idle."""
        return _clique(self.graph, size, seed)

    def copies(self, size: int, most: int) -> list[Chains]:
        """Up to `most` disjoint places for a QUBO."""
        # Zephyr's qubits come in fours, so the next multiple is free, and rounds share a search.
        shared = size + -size % 4 * (self.graph.graph["family"] == "zephyr")
        found = self._cliques(shared, most) or self._cliques(size, most)
        if not found:
            raise InputError(
                f"the QUBO has {size} variables, and {self.name} holds at most "
                f"{self._largest_clique(size)} that are all coupled, so it was not submitted. Use "
                f"{spelled('reduction', 'moves')} with no more moves than that, fewer levels, or "
                f"{spelled('sampler', 'hybrid')}"
            )
        return [chains[:size] for chains in found]

    def _cliques(self, size: int, most: int) -> list[Chains]:
        with self._searching:
            found, search = self._searches.setdefault(size, ([], self._disjoint_cliques(size)))
            found.extend(islice(search, max(most - len(found), 0)))
            return found[:most]

    def _disjoint_cliques(self, size: int) -> Iterator[Chains]:
        free = self.graph.copy()
        chains = _clique(free, size)
        # What is left at the end holds only straggling chains, which break.
        longest = max(map(len, chains), default=0) + 1
        while chains and max(map(len, chains)) <= longest:
            yield chains
            free.remove_nodes_from(qubit for chain in chains for qubit in chain)
            chains = _clique(free, size)

    def _largest_clique(self, too_large: int) -> int:
        fits, fails = 0, min(too_large, len(self.graph))
        while fails - fits > 1:
            middle = min((fits + fails) // 2, fits + 256)
            fits, fails = (middle, fails) if self.find_clique(middle) else (fits, middle)
        return fits


def _clique(graph: "networkx.Graph", size: int, seed: int = 0) -> Chains:
    from minorminer.busclique import find_clique_embedding

    # Asked for 5 to 8 chains on a Zephyr graph, minorminer 0.2.22 allocates without end.
    asked = 9 if 5 <= size <= 8 and graph.graph["family"] == "zephyr" else size
    found = find_clique_embedding(asked, graph, seed=seed, use_cache=False)
    return [[int(qubit) for qubit in found[variable]] for variable in range(len(found))][:size]


@cache
def ideal_chip(topology: str, size: int | None = None) -> Chip:
    """A chip with no missing qubits; by default as large as today's, P16 or Z12."""
    size = size or IDEAL_SIZES[topology]
    name = f"an ideal {topology.title()} {topology[0].upper()}{size}"
    return Chip(name, _lattice(topology, size))


def _lattice(topology: str, *shape: int, **working: Any) -> "networkx.Graph":
    import dwave.graphs

    return getattr(dwave.graphs, f"{topology}_graph")(*shape, data=False, **working)
