"""The polish stage: classical steps from the best point, until none gains."""

from ctxmix_qubo.loss.newton import Optimum
from ctxmix_qubo.search.incumbent import Incumbent
from ctxmix_qubo.search.swaps import Swaps
from ctxmix_qubo.solution import NEGLIGIBLE


def polish(incumbent: Incumbent, optimum: Optimum) -> None:
    swaps = Swaps(incumbent)
    while not incumbent.at_bound(optimum):
        before, quadratic = incumbent.rank, incumbent.expansion(optimum)
        incumbent.offer_neighbours(quadratic)
        if incumbent.space.limits:
            swaps.improve(quadratic)
        if before - incumbent.rank < NEGLIGIBLE or incumbent.settled(optimum):
            return
