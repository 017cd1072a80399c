"""Exponentials and logarithms, plain and compiled, against NumPy's and SciPy's."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from ctxmix_qubo.loss import elementary

RNG = np.random.default_rng(0)
SCORES = RNG.normal(size=5000) * 10 ** RNG.uniform(-8, 3, 5000)
EXTREMES = [0, 5e-324, 1e-310, 1, 708.5, 709.7, 710, 745, 746, 1e300, np.inf]
EVERYWHERE = np.concatenate([SCORES, EXTREMES, np.negative(EXTREMES), [np.nan]])


@pytest.fixture(autouse=True, params=[nullcontext, elementary.compiled_arithmetic])
def arithmetic(request):
    with request.param(), np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (elementary.exp, np.exp),
        (elementary.log, np.log),
        (elementary.softplus, lambda x: np.logaddexp(0, x)),
        (elementary.sigmoid, expit),
    ],
)
def test_every_range_of_numbers(ours, theirs):
    for values in (EVERYWHERE, np.exp(EVERYWHERE), SCORES.reshape(50, 100).T[::2]):
        before = values.copy()
        assert_allclose(ours(values), theirs(values), rtol=2e-15, atol=1e-307)
        assert_allclose(values, before, rtol=0)


def test_what_underflows_or_overflows_does_so_exactly():
    assert elementary.exp(np.array([-np.inf, -746, -745, 710])).tolist() == [0, 0, 5e-324, np.inf]


def test_logistic_terms():
    signs, mass = RNG.choice([-1.0, 1.0], 5000), RNG.random(5000)
    loss, slopes, roots = elementary.logistic_terms(SCORES, signs, mass)
    assert loss == pytest.approx(mass @ np.logaddexp(0, signs * SCORES), rel=1e-14)
    assert_allclose(slopes, mass * signs * expit(signs * SCORES), rtol=1e-14, atol=1e-199)
    assert_allclose(roots**2, mass * expit(SCORES) * expit(-SCORES), rtol=1e-14, atol=1e-199)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 5000), (9, 1500), (700, 3)])
def test_softplus_sums(order, shape):
    signs, scores = RNG.choice([-1.0, 1.0], shape[1]), RNG.choice(SCORES, shape).copy(order)
    scores[0] = 0  # the largest factors
    scores[-1, 0] = -1e15 * signs[0]  # which must not cancel
    for mass in (np.full(shape[1], 0.3), RNG.random(shape[1])):
        expected = np.logaddexp(0, scores * signs) @ mass
        assert_allclose(
            elementary.softplus_sums(scores, signs, mass), expected, rtol=1e-13, atol=1e-15
        )


@pytest.mark.parametrize("decades", [1, 40, 300])
def test_log_sums(decades):
    values = 10 ** RNG.uniform(-decades, decades, (3001, 7))
    for mass in (np.full(3001, 0.3), RNG.random(3001)):
        assert_allclose(elementary.log_sums(values, mass), mass @ np.log(values), rtol=1e-10)
