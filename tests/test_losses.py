"""Each pool's loss and derivatives, against plain formulas and finite differences."""

import numpy as np
import pytest
from oracles import POOLS, make_case
from scipy.special import expit, log_softmax, logsumexp, softmax

import ctxmix_qubo as cq

SHAPES = [(1, 7), (50, 2), (50, 4), (3, 20)]


def some_weights(models, seed=0):
    return np.random.default_rng(seed).dirichlet(np.ones(models))


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize(("events", "symbols"), SHAPES)
@pytest.mark.parametrize("flavour", ["plain", "zeros"])
def test_loss_and_derivatives(pool, events, symbols, flavour):
    case = make_case(1, 4, pool, events, symbols, flavour)
    case.target *= np.random.default_rng(0).uniform(0.5, 2, (events, 1)) ** (events > 1)
    problem, weights, step = case.problem(), some_weights(4), 1e-5 * np.eye(4)
    exact = problem.objective.expand(weights)
    assert problem.loss(weights) == pytest.approx(case.losses(weights)[0], abs=1e-12)
    assert exact.value == pytest.approx(problem.loss(weights), abs=1e-12)
    assert problem.single_losses == pytest.approx(case.losses(np.eye(4)), abs=1e-12)
    slopes = (case.losses(weights + step) - case.losses(weights - step)) / 2e-5
    assert exact.gradient == pytest.approx(slopes, abs=1e-6)
    gradients = [
        [problem.objective.expand(weights + s * h).gradient for h in step] for s in (1, -1)
    ]
    assert exact.hessian == pytest.approx(np.subtract(*gradients) / 2e-5, rel=1e-5, abs=1e-6)
    single = problem.objective.expand(weights, np.float32).hessian
    assert single == pytest.approx(exact.hessian, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("flavour", ["plain", "zeros"])
@pytest.mark.parametrize(
    ("scale", "convert"),
    [
        ("percent", lambda p: 100 * p),
        ("counts", lambda p: 37 * p),
        ("odds", lambda p: 1 / (0.95 * p)),
        ("log", np.log),
        ("log2", np.log2),
        ("log10", np.log10),
        ("logit", lambda p: np.log(p) + 1e3),
    ],
)
def test_every_scale_gives_the_same_loss_and_forecast(pool, flavour, scale, convert):
    case, weights = make_case(2, 3, pool, 30, 4, flavour), some_weights(3)
    with np.errstate(divide="ignore"):
        values = convert(case.predictions)
    problem = cq.Problem.from_predictions(values, case.target, scale=scale, pool=pool, shrinkage=0)
    assert problem.loss(weights) == pytest.approx(case.losses(weights)[0], abs=1e-10)
    solution = cq.relax(problem)
    forecast = solution.predict(values)
    assert -np.log(forecast[case.target > 0]).mean() == pytest.approx(solution.loss, abs=1e-10)


@pytest.mark.parametrize("pool", POOLS)
def test_two_symbols_in_every_form(pool):
    case, weights = make_case(3, 3, pool, 40, 2), some_weights(3)
    p, y = case.predictions[..., 1], case.target[:, 1]
    forms = [(case.predictions, "probability"), (100 * p, "percent"), (np.log(p), "log")]
    for values, scale in [*forms, (np.log(p / (1 - p)), "logit")]:
        problem = cq.Problem.from_predictions(values, y > 0, scale=scale, pool=pool, shrinkage=0)
        assert problem.loss(weights) == pytest.approx(case.losses(weights)[0], abs=1e-12)
        assert problem.single_losses == pytest.approx(case.losses(np.eye(3)), abs=1e-12)


def test_log_densities_far_apart_do_not_underflow():
    logs = np.array([[-5000.0, -9000.0], [-7000.0, -10.0], [800.0, 799.0]])
    problem = cq.Problem.from_likelihoods(logs, scale="log")
    for weights in ([0.5, 0.5], [1, 0], [0, 1]):
        assert problem.loss(weights) == pytest.approx(-logsumexp(logs, 1, b=weights).mean())
    assert 0.4 < cq.fit(problem).weights[0] < 0.7


def test_tiny_probabilities_are_not_altered_and_zeros_are_floored():
    predictions = [[1e-300, 0.5], [0.0, 0.5], [1.0, 0.5]]
    problem = cq.Problem.from_predictions(predictions, [1, 1, 0], shrinkage=0)
    assert problem.floored == 2
    assert problem.loss([1, 0]) == pytest.approx((300 + 9 + 9) * np.log(10) / 3)
    linear = cq.Problem.from_predictions(predictions[:1], [1], pool="linear")
    assert linear.loss([1, 0]) == pytest.approx(300 * np.log(10))


def test_an_event_without_weight_does_not_count_even_if_impossible():
    problem = cq.Problem.from_likelihoods([[0, 0], [0.5, 0.25]], sample_weight=[0, 3])
    assert problem.loss([1, 0]) == pytest.approx(np.log(2))


def test_sums_that_are_off_by_rounding_are_mended():
    problem = cq.Problem.from_predictions([[[0.33, 0.33, 0.33]]], [0], pool="linear")
    assert problem.loss([1]) == pytest.approx(np.log(3))


def test_lambda_omega_and_the_papers_code_lengths():
    case = make_case(4, 3)
    problem, priors, mu = case.problem(), case.predictions[0], case.target[0]
    solution = cq.relax(problem)
    scores = solution.omega @ -np.log(priors)
    mixture, information = softmax(scores), solution.information(problem)
    assert solution.lam == pytest.approx(-logsumexp(scores))
    assert solution.predict(priors) == pytest.approx(mixture)
    assert information.tau == pytest.approx(-np.log(priors) @ mixture)
    assert information.delta_tau == pytest.approx(np.log(mixture / priors) @ mixture)
    assert information.divergence == pytest.approx(mu @ (np.log(mu) - log_softmax(scores)))


def test_lambda_and_code_lengths_are_means_over_events():
    case = make_case(5, 3, events=20, symbols=2)
    problem, logs = case.problem(), np.log(case.predictions)
    solution = cq.relax(problem)
    scores = solution.weights @ logs
    mixture = softmax(scores, axis=1)[:, None]
    assert solution.lam == pytest.approx(-logsumexp(scores, axis=1).mean())
    divergences = (mixture * (np.log(mixture) - logs)).sum(axis=2).mean(axis=0)
    assert solution.information(problem).delta_tau == pytest.approx(divergences)


def test_labels_match_symbols_by_name():
    logits = np.random.default_rng(0).normal(size=(30, 2))
    labels = np.where(logits[:, 0] > 0, "win", "loss")
    named = cq.Problem.from_predictions(expit(logits), labels, symbols=["loss", "win"])
    assert named.loss([1, 0]) == cq.Problem.from_predictions(expit(logits), logits[:, 0] > 0).loss(
        [1, 0]
    )
