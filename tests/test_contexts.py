"""Context models over bytes, against a dictionary of counts."""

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
