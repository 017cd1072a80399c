"""The continuous optimum. Our time includes checking the input, and the baselines.

Peers stop as soon as they are within 1e-7 of the optimum, which they could not know by themselves.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, once, ratio, seconds, table, timed, traced_megabytes

TOLERANCE = 1e-7
Peers = dict[str, Callable[[], object]]


def scikit_learn(problem: cq.Problem, logits: np.ndarray, bits: np.ndarray, goal: float) -> Peers:
    """Each solver and dtype, at the loosest tolerance that reaches the goal. Casting is free."""
    peers: Peers = {}
    quickest = np.inf
    for dtype in (np.float32, np.float64):
        features = np.ascontiguousarray(logits, dtype)
        for solver in ("newton-cholesky", "newton-cg", "lbfgs"):
            for tol in 10 ** -np.arange(2.5, 8, 0.5):
                model = LogisticRegression(
                    C=np.inf, fit_intercept=False, solver=solver, tol=tol, max_iter=500
                )
                elapsed = once(partial(model.fit, features, bits)).seconds
                if elapsed > 1.5 * quickest:
                    break  # a tighter tolerance would only be slower still
                if problem.loss(model.coef_[0]) <= goal:
                    peers[f"scikit-learn {solver}, {dtype.__name__}"] = partial(
                        model.fit, features, bits
                    )
                    quickest = min(quickest, elapsed)
                    break
    return peers


def _until(goal: float, loss_and_slope: Callable, start: np.ndarray, **options: object) -> None:
    def checked(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slope = loss_and_slope(weights)
        if loss <= goal and (options["method"] != "SLSQP" or abs(weights.sum() - 1) < 1e-9):
            raise StopIteration
        return loss, slope

    try:
        minimize(checked, start, jac=True, tol=1e-16, **options)
    except StopIteration:
        return
    raise RuntimeError(f"{options['method']} stopped short of the optimum")


def lbfgs(logs: np.ndarray, outcomes: np.ndarray, goal: float) -> Peers:
    """On a copy laid out for BLAS, which is made for free."""
    events, models, symbols = logs.shape
    flat = np.ascontiguousarray(logs.swapaxes(0, 1)).reshape(models, -1)
    observed = logs[np.arange(events), :, outcomes].mean(axis=0)

    def loss_and_slope(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (weights @ flat).reshape(events, symbols)
        peak = scores.max(axis=1, keepdims=True)
        scores -= peak
        totals = np.exp(scores, out=scores).sum(axis=1, keepdims=True)
        scores /= totals
        return (
            peak + np.log(totals)
        ).mean() - weights @ observed, flat @ scores.ravel() / events - observed

    start = np.full(models, 1 / models)
    return {"SciPy L-BFGS-B": partial(_until, goal, loss_and_slope, start, method="L-BFGS-B")}


def simplex_peers(likelihoods: np.ndarray, goal: float) -> Peers:
    events, models = likelihoods.shape
    start = np.full(models, 1 / models)

    def loss_and_slope(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixture = np.maximum(likelihoods @ weights, 1e-300)
        return -np.log(mixture).mean(), -(1 / mixture) @ likelihoods / events

    def em(steps: int) -> bool:
        weights = start
        for _ in range(steps):
            loss, slope = loss_and_slope(weights)
            if loss <= goal:
                return True
            weights = -weights * slope
        return False

    plane = {"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like}
    options = {"bounds": [(0, 1)] * models, "constraints": plane, "options": {"maxiter": 2000}}
    slsqp = partial(_until, goal, loss_and_slope, start, method="SLSQP", **options)
    # EM needs thousands of steps. It is cut off once it has taken three times as long as SLSQP.
    steps = int(3 * once(slsqp).seconds / once(partial(em, 1)).seconds) + 1
    return {"SciPy SLSQP": slsqp} | ({"EM": partial(em, steps)} if em(steps) else {})


def compared(label: str, build: Callable[[], cq.Problem], peers: Callable[[float], Peers]) -> tuple:
    ours = timed(lambda: cq.relax(build()))
    solution, size = ours.result, build().rows.values.nbytes / 1e6
    times = {
        name: timed(work, 3).seconds for name, work in peers(solution.loss + TOLERANCE).items()
    }
    best = min(times, key=times.__getitem__)
    memory = f"{traced_megabytes(lambda: cq.relax(build())):.0f} of {size:.0f}"
    slack = f"{solution.loss - solution.lower_bound:.0e}"
    return (
        label,
        seconds(ours.seconds),
        slack,
        memory,
        best,
        seconds(times[best]),
        ratio(times[best] / ours.seconds),
    )


def rows(settings: Settings) -> Iterator[tuple]:
    contexts = cq.Problem.from_bytes(inputs.calgary(settings, "book1", settings.size(62_500)), 64)
    cases = [
        (
            np.ascontiguousarray(contexts.rows.values, float),
            contexts.rows.outcomes,
            "context models",
        )
    ]
    for events, models in (
        (1000, 8),
        (settings.size(10_000_000), 2),
        (settings.size(50_000), 1000 // (1 + 9 * settings.quick)),
    ):
        cases.append((*inputs.binary_logits(events, models, settings.seed), "models"))
    for logits, bits, kind in cases:
        build = partial(cq.Problem.from_predictions, logits, bits, scale="logit", shrinkage=0)
        yield compared(
            f"{logits.shape[1]:,} {kind} × {len(bits):,} events",
            build,
            partial(scikit_learn, build(), logits, bits),
        )
    for events, models, symbols in ((20_000, 16, 256), (200_000, 8, 10), (200, 8, 50_000)):
        logs, outcomes = inputs.symbol_logs(settings.size(events), models, symbols, settings.seed)
        build = partial(cq.Problem.from_predictions, logs, outcomes, scale="log", shrinkage=0)
        yield compared(
            f"{models} models × {len(logs):,} events × {symbols:,} symbols",
            build,
            partial(lbfgs, logs, outcomes),
        )
    for events, models in ((settings.size(1_000_000), 100), (2000, 20)):
        logits, bits = inputs.binary_logits(events, models, settings.seed)
        likelihoods = expit(logits * (2 * bits - 1)[:, None])
        build = partial(cq.Problem.from_likelihoods, likelihoods)
        yield compared(
            f"linear, {models} models × {events:,} events",
            build,
            partial(simplex_peers, likelihoods),
        )


def run(settings: Settings) -> None:
    warnings.simplefilter("ignore")
    header = ("problem", "`relax`", "slack", "extra MB", "fastest peer", "time", "ratio")
    table("The continuous optimum", header, rows(settings))
