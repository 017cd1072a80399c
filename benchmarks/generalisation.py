"""Held-out loss of the default fit, beside stacking and ensemble selection; and what it costs."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit
from scipy.stats import gmean

import ctxmix_qubo as cq
from benchmarks import ensembles, inputs, stackers
from benchmarks.harness import Settings, once, ratio, seconds, table, timed

EXAMPLE = Path(__file__).parents[1] / "examples/classifiers.csv"


def mixture(predictions, outcomes, most=None, **options) -> stackers.Predictor:
    problem = cq.Problem.from_predictions(predictions, outcomes, **options)
    return cq.fit(problem, constraints=cq.Constraints(max_models=most)).predict


def smoothed_caruana(predictions, outcomes, most=None) -> stackers.Predictor:
    """With the floor 2/(T·X), which spares it the trees' and neighbours' zeros."""
    return stackers.caruana(predictions, outcomes, most, 2 / predictions[:, 0].size)


METHODS = {
    "default": mixture,
    "`shrinkage=0`": partial(mixture, shrinkage=0),
    "stacking": stackers.stacking,
    "stacking of logs": partial(stackers.stacking, features=stackers.logarithms),
    "Caruana": stackers.caruana,
    "Caruana, floored": smoothed_caruana,
    "default, 4": partial(mixture, most=4),
    "Caruana, 4": partial(stackers.caruana, most=4),
    "Caruana, floored, 4": partial(smoothed_caruana, most=4),
}

FLUSIGHT = [(pool, shrinkage) for pool in ("linear", "log-linear") for shrinkage in ("cv", "auto")]


def run(settings: Settings) -> None:
    some = slice(None, None, 6 if settings.quick else 1)
    _against_peers(ensembles.REPORTED[some], settings.seed)
    _networks(ensembles.NETWORKS[some], settings.seed)
    _example(settings)
    _flusight(settings)
    _speed(settings)


def held_out(
    ensemble: ensembles.Ensemble, methods: Sequence[str], seed: int
) -> tuple[list, np.ndarray]:
    """The ensemble's description, and each method's mean loss over its splits."""
    predictions, outcomes = ensemble.predictions(seed)
    losses = [
        [
            stackers.loss(
                METHODS[name](predictions[fit], outcomes[fit])(predictions[held]), outcomes[held]
            )
            for name in methods
        ]
        for fit, held in ensemble.parts(outcomes, seed)
    ]
    size = f"{ensemble.events:,} × {ensemble.models} × {predictions.shape[2]}"
    return [ensemble.name, size], np.mean(losses, axis=0)


def _against_peers(chosen: Sequence[ensembles.Ensemble], seed: int) -> None:
    results = [held_out(ensemble, list(METHODS), seed) for ensemble in chosen]
    rows = [[*about, *(f"{loss:.4f}" for loss in losses)] for about, losses in results]
    table("Held-out loss", ["Ensemble", "Events × models × symbols", *METHODS], rows)
    losses = dict(zip(METHODS, np.transpose([losses for _, losses in results]), strict=True))
    losses["the better of stacking and Caruana"] = np.minimum(losses["stacking"], losses["Caruana"])
    rows = []
    for peer in (name for name in losses if not name.startswith("default")):
        ratios = losses["default, 4" if peer.endswith("4") else "default"] / losses[peer]
        rows.append([peer, f"{gmean(ratios):.3f}", f"{ratios.max():.3f}"])
    table("The default's held-out loss over each peer's", ["Peer", "Geometric mean", "Worst"], rows)


def _networks(chosen: Sequence[ensembles.Ensemble], seed: int) -> None:
    results = [held_out(ensemble, list(METHODS)[:2], seed) for ensemble in chosen]
    table(
        "A few strong, very confident models",
        ["Ensemble", "Events × models × symbols", *list(METHODS)[:2], "Ratio"],
        [[*about, f"{a:.4f}", f"{b:.4f}", f"{a / b:.3f}"] for about, (a, b) in results],
    )


def _example(settings: Settings) -> None:
    rng, rows = np.random.default_rng(settings.seed), []
    orders = [rng.permutation(569) for _ in range(settings.size(30))]
    for name, shrinkage in (("default", "auto"), ("`shrinkage=0`", 0)):
        problem = cq.read_table(EXAMPLE, outcome="malignant", shrinkage=shrinkage)
        splits = (problem.subset(order).split(0.3) for order in orders)
        scores = [cq.fit(fitted).held_out(held) for fitted, held in splits]
        rows.append([name, f"{np.mean([own.mixture.mean for own in scores]):.4f}"])
    rows.append(["best single model", f"{np.mean([own.best_single.mean for own in scores]):.4f}"])
    table(f"The example file, {len(orders)} shuffled 70/30 splits", ["", "Held-out loss"], rows)


def _flusight(settings: Settings) -> None:
    path, options = inputs.real_tables(settings)["FluSight"]
    rows = []
    for pool, shrinkage in FLUSIGHT:
        changes = {"pool": pool, "shrinkage": shrinkage, "missing": "mean"}
        problem = cq.read_table(path, **options | changes, group_column="target_end_date")
        result = cq.validate(problem, folds="rolling")
        rivals = (result.mixture, result.best_single, result.equal)
        rows.append([pool, shrinkage, *(f"{own.loss.mean:.4f}" for own in rivals)])
        if settings.quick:
            break
    header = ["Pool", "Shrinkage", "Mixture", "Best single model", "Equal weights"]
    table("FluSight, each week from the weeks before, from the fifth on", header, rows)


def _speed(settings: Settings) -> None:
    def fitted(values, outcomes, **options):
        return cq.fit(cq.Problem.from_predictions(values, outcomes, **options))

    rows = []
    for ensemble in ensembles.REPORTED[:: 12 if settings.quick else 3]:
        predictions, outcomes = ensemble.predictions(settings.seed)
        events, _ = next(ensemble.parts(outcomes, settings.seed))
        data = predictions[events], outcomes[events]
        ours, peer = timed(partial(fitted, *data), 3), once(partial(stackers.stacking, *data))
        times = map(seconds, (ours.seconds, peer.seconds))
        rows.append([ensemble.name, *times, ratio(peer.seconds / ours.seconds)])
    table("The default fit", ["Ensemble", "`fit`", "`LogisticRegressionCV`", "Faster by"], rows)
    rows = []
    for name, *data in _many_events(settings):
        auto, plain = (timed(partial(fitted, *data, shrinkage=s), 3).seconds for s in ("auto", 0))
        rows.append([name, seconds(auto), seconds(plain), ratio(auto / plain)])
    header = [f"{settings.size(500_000):,} events", "default", "`shrinkage=0`", "Ratio"]
    table("The cost of choosing", header, rows)


def _many_events(settings: Settings) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    events = settings.size(500_000)
    logits, bits = inputs.binary_logits(events, 32, settings.seed)
    yield "32 models", expit(logits), bits
    yield "32 models, rounded to tenths", expit(logits).round(1), bits
    logs, outcomes = inputs.symbol_logs(events, 8, 4, settings.seed)
    yield "8 models, 4 symbols", np.exp(logs), outcomes
    votes = np.exp(logs).round(1)
    yield "8 models, 4 symbols, rounded", votes / votes.sum(axis=2, keepdims=True), outcomes
