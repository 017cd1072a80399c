"""The two ways to sample a window's model: over levels, or as a QUBO."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ctxmix_qubo.qubo.decoder import Decoded, Decoder
from ctxmix_qubo.qubo.options import Window
from ctxmix_qubo.qubo.reductions.window import LevelModel, window_qubo
from ctxmix_qubo.samplers.base import Run, Sampler, Seeds
from ctxmix_qubo.samplers.levels import Levels
from ctxmix_qubo.search.start import Start
from ctxmix_qubo.solution import Search
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.files import Json

_GENTLEST = 1 / 16
_ENOUGH_VALID = 1 / 4


class Proposer(ABC):
    def __init__(self) -> None:
        self.calls = self.reads = self.valid_reads = 0

    @property
    @abstractmethod
    def exhausted(self) -> bool: ...

    @abstractmethod
    def propose(self, model: LevelModel) -> tuple[Floats, Floats]:
        """The valid reads' weights, and the feasible weights mended from malformed reads."""

    @abstractmethod
    def _describe(self, **tally: Any) -> Search: ...

    def search(self, sampler_loss: float) -> Search:
        return self._describe(
            steps=self.calls,
            reads=self.reads,
            valid_share=self.valid_reads / self.reads if self.reads else None,
            sampler_loss=sampler_loss if self.valid_reads else None,
        )

    def _count(self, decoded: Decoded) -> tuple[Floats, Floats]:
        self.calls += 1
        self.reads += int(decoded.counts.sum())
        self.valid_reads += int(decoded.counts[decoded.valid].sum())
        return decoded.weights[decoded.valid], decoded.weights[decoded.feasible & ~decoded.valid]


class LevelProposer(Proposer):
    def __init__(self, sampler: Levels, options: Window, seed: int) -> None:
        super().__init__()
        self._sampler, self._options, self._seeds = sampler, options, Seeds(seed)

    @property
    def exhausted(self) -> bool:
        return self.calls >= self._sampler.max_calls

    def propose(self, model: LevelModel) -> tuple[Floats, Floats]:
        window = model.windowed(self._options) if self._options.width else model
        points = self._sampler.sample(window, self._seeds)
        valid, counts = model.space.feasible(points), np.ones(len(points), dtype=int)
        return self._count(
            Decoded(points, None, valid, valid, model.quadratic.values(points), counts)
        )

    def _describe(self, **tally: Any) -> Search:
        return Search("window", self._sampler.name, **tally)


class QuboProposer(Proposer):
    """Penalties start gentle, and firm up while too few reads are feasible."""

    def __init__(
        self, start: Start, sampler: Sampler, run: Run, options: Window, encoding: str
    ) -> None:
        super().__init__()
        self._start, self._sampler, self._run = start, sampler, run
        self._options, self._encoding = options, encoding
        constrained = start.space.limits or start.space.sums_to_one
        self._firmness = _GENTLEST if constrained and not sampler.metered else 1.0
        self._decoder: Decoder | None = None

    @property
    def exhausted(self) -> bool:
        return self._run.exhausted

    def propose(self, model: LevelModel) -> tuple[Floats, Floats]:
        start, window = self._start, model.windowed(self._options)
        found = []
        while True:
            qubo = window_qubo(
                start.problem,
                start.space,
                window,
                self._options,
                self._encoding,
                start.reference,
                self._firmness,
            )
            self._decoder = qubo.decoder
            if not qubo.num_variables:
                return model.anchor[None], model.anchor[None]
            decoded = qubo.decode_all(self._run.sample(qubo))
            found.append(self._count(decoded))
            if decoded.valid_share >= _ENOUGH_VALID or self._firmness >= 1 or self.exhausted:
                return _joined(found)
            self._firmness *= 2

    def _describe(self, **tally: Any) -> Search:
        assert self._decoder is not None
        return self._decoder.search(self._sampler.label, self._run.details(), **tally)


class Replay(Proposer):
    """Reads that were drawn earlier, offered all at once."""

    def __init__(self, steps: Sequence[tuple[Decoder, Any]], sampler: str, details: Json) -> None:
        super().__init__()
        self._steps, self._sampler, self._details = steps, sampler, details

    @property
    def exhausted(self) -> bool:
        return self.calls > 0

    def propose(self, model: LevelModel) -> tuple[Floats, Floats]:
        return _joined([self._count(decoder.decode_all(reads)) for decoder, reads in self._steps])

    def _describe(self, **tally: Any) -> Search:
        return self._steps[-1][0].search(self._sampler, self._details, **tally)


def _joined(found: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    valid, mended = zip(*found, strict=True)
    return np.concatenate(valid), np.concatenate(mended)
