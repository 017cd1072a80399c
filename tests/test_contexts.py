"""Context models over bytes, against a dictionary of counts."""

import tracemalloc
from collections import defaultdict

import numpy as np
import pytest

import ctxmix_qubo as cq

DATA = b"the cat sat on the mat. " * 30 + bytes(300) + bytes(range(256))


def reference(data, lags):
    counts, logits, padded = defaultdict(lambda: [0, 0]), [], bytes(8) + data
    for position, byte in enumerate(data):
        context, bits = tuple(padded[8 + position - lag] for lag in lags), f"{byte:08b}"
        for place, bit in enumerate(map(int, bits)):
            seen = counts[context, bits[:place]]
            logits.append(np.log((seen[1] + 0.4) / (seen[0] + 0.4)))
            seen[bit] += 1
            if seen[bit] == 255:
                seen[:] = seen[0] // 2, seen[1] // 2
    return logits


@pytest.mark.parametrize("lags", [(), (1,), (1, 2, 3), (2, 8), tuple(range(1, 9))])
def test_predictions(lags):
    problem = cq.Problem.from_bytes(DATA, [lags])
    assert problem.rows.values[:, 0] == pytest.approx(reference(DATA, lags), abs=1e-5)


def test_only_the_past_is_used():
    first, second = (
        cq.Problem.from_bytes(DATA[:100] + tail, 256) for tail in (b"\x00abc", b"\xffxyz")
    )
    assert (first.rows.values[:801] == second.rows.values[:801]).all()
    assert len(set(first.names)) == 256
    assert first.names[:2] == ("order0", "order1")


def test_weights_apply_to_new_bytes():
    solution = cq.fit(cq.Problem.from_bytes(DATA, ["order1", "sparse-2-3"]))
    new = DATA[::-1]
    ones, bits = solution.predict(new), np.unpackbits(np.frombuffer(new, np.uint8))
    loss = -np.log(np.where(bits, ones, 1 - ones)).mean()
    assert solution.score(cq.Problem.from_bytes(new, 256)) == pytest.approx(loss)


def test_parts_of_a_problem_keep_their_predictions():
    problem, events = (
        cq.Problem.from_bytes(DATA, ["order0", "order1", "order3"]),
        np.arange(5, 9000, 7),
    )
    logits = np.array([reference(DATA, lags) for lags in [(1, 2, 3), ()]]).T
    bits = np.unpackbits(np.frombuffer(DATA, np.uint8))
    losses = np.logaddexp(0, logits @ [0.5, 0.25] * (1 - 2.0 * bits))
    weights = {"order3": 0.5, "order0": 0.25}
    for part, expected in [
        (problem.subset(events), losses[events]),
        (problem.subset(events).select(list(weights)), losses[events]),
        (problem.select(list(weights)).subset(slice(4000, None)), losses[4000:]),
    ]:
        assert part.loss(weights) == pytest.approx(expected.mean(), abs=1e-7)


def test_a_prediction_takes_two_bytes():
    data = DATA * 60
    cq.Problem.from_bytes(DATA, 2).split()  # compiles
    tracemalloc.start()
    try:
        parts = cq.Problem.from_bytes(data, 32).split()
        assert tracemalloc.get_traced_memory()[0] < 2.1 * 32 * sum(p.n_events for p in parts)
    finally:
        tracemalloc.stop()
