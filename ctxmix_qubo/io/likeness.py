"""A note on models that say nearly the same thing, between which weights are arbitrary."""

import numpy as np

from ctxmix_qubo.problem import Problem
from ctxmix_qubo.support.text import listing

_SAMPLE_VALUES = 4096
_CLOSE = 1e-3  # their squared distance, as a share of their variance


def near_duplicates(problem: Problem) -> list[str]:
    values = problem.rows.values
    events = max(2, _SAMPLE_VALUES // int(np.prod(values.shape[2:])))
    sample = np.asarray(values[:: max(1, len(values) // events)])
    with np.errstate(over="ignore"):
        shares = (
            problem.plain_form.probabilities(sample).swapaxes(0, 1).reshape(problem.n_models, -1)
        )
        shares = np.minimum(shares, 1e100) - np.minimum(shares, 1e100).mean()
    products = shares @ shares.T
    spread = np.diag(products) + np.diag(products)[:, None]
    close = np.triu(spread - 2 * products <= _CLOSE * spread, k=1)
    pairs = [(problem.names[i], problem.names[j]) for i, j in np.argwhere(close)[:1000]]
    if not pairs:
        return []
    return [f"Near-duplicates, between which weight can move freely: {listing(pairs, 4)}."]
