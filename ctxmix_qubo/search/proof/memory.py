"""What one proof leaves to the next, in a frontier."""

import numpy as np

from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.search.proof.bowl import Bowl
from ctxmix_qubo.search.proof.tangent import Tangent
from ctxmix_qubo.support.arrays import Ints


class Memory:
    """The tangent and the bowl of a box. Neither depends on the limits."""

    def __init__(self) -> None:
        self.tangent: Tangent | None = None
        self._bowl: Bowl | None = None
        self._cutoff = -np.inf  # up to which the bowl is sound
        self._subject: tuple[Objective, bytes] | None = None

    def turn_to(self, objective: Objective, models: Ints, region: Region) -> None:
        """Forget all, unless it is about these."""
        subject = objective, np.concatenate([models, region.low, region.high]).tobytes()
        if subject != self._subject:
            self._subject, self.tangent, self._bowl = subject, None, None

    def keep(self, bowl: Bowl, cutoff: float) -> Bowl:
        self._bowl, self._cutoff = bowl, cutoff
        return bowl

    def bowl_for(self, cutoff: float) -> Bowl | None:
        """One that was made for a far wider gap would be needlessly flat."""
        if self._bowl and 0 <= self._cutoff - cutoff < (cutoff - self._bowl.floor) / 3:
            return self._bowl
        return None
