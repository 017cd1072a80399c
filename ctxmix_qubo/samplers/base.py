"""What `fit` needs from a sampler of QUBOs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ctxmix_qubo.qubo.model import Qubo
from ctxmix_qubo.support.errors import require_count
from ctxmix_qubo.support.files import Json

if TYPE_CHECKING:
    import dimod


def require_counts(options: Any) -> None:
    """Check the options that count something: those named num_* and max_*."""
    for option in fields(options):
        value = getattr(options, option.name)
        unset = value is None and option.default is None
        if option.name.startswith(("num_", "max_")) and not unset:
            require_count(option.name, value)


class Seeds:
    """A repeatable stream of seeds, in the range that Ocean's samplers take."""

    def __init__(self, seed: int) -> None:
        self._generator = np.random.default_rng(seed)

    def take(self, count: int) -> list[int]:
        return self._generator.integers(2**31 - 1, size=count).tolist()

    def next(self) -> int:
        return self.take(1)[0]


class Run(ABC):
    """A sampler at work on one fit."""

    @abstractmethod
    def sample(self, qubo: Qubo) -> "dimod.SampleSet": ...

    @property
    @abstractmethod
    def exhausted(self) -> bool:
        """Whether the fit has had all the calls that it may."""

    def details(self) -> Json:
        """What to add to the report."""
        return {}

    def estimate(self, qubo: Qubo) -> Json:
        """What sampling would take, without doing it."""
        return {}


class Sampler(ABC):
    """A sampler's options."""

    name: ClassVar[str]
    # Calls may cost money, so none is spent on trying a weaker penalty.
    metered: ClassVar[bool] = False
    # Coefficients are held to a few bits, so a window's range of couplings should be narrowed.
    analog: ClassVar[bool] = False

    @property
    def label(self) -> str:
        return self.name

    @abstractmethod
    def start(self, seed: int) -> AbstractContextManager[Run]: ...


class LocalSampler(Sampler):
    """A sampler that keeps nothing between calls."""

    max_calls: int

    def __post_init__(self) -> None:
        require_counts(self)

    @abstractmethod
    def sample(self, qubo: Qubo, seeds: Seeds) -> "dimod.SampleSet": ...

    @contextmanager
    def start(self, seed: int) -> Iterator[Run]:
        yield _LocalRun(self, Seeds(seed))


class _LocalRun(Run):
    def __init__(self, sampler: LocalSampler, seeds: Seeds) -> None:
        self._sampler, self._seeds, self._calls = sampler, seeds, 0

    def sample(self, qubo: Qubo) -> "dimod.SampleSet":
        self._calls += 1
        return self._sampler.sample(qubo, self._seeds)

    @property
    def exhausted(self) -> bool:
        return self._calls >= self._sampler.max_calls
