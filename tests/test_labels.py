"""Labels beat positions: each input is shuffled, and must give what the plain arrays give."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ctxmix_qubo as cq

P = cq.Problem
COLOURS = ["red", "green", "blue"]
RNG = np.random.default_rng(0)
VALUES, OUTCOMES = RNG.dirichlet(np.ones(3), (12, 2)), np.arange(12) % 3
MASS, IDS = RNG.uniform(1, 3, 12), [f"id{i}" for i in range(12)]
LABELS, WEIGHTS = np.array(COLOURS)[OUTCOMES], [0.7, 0.3]
RIGHT = -np.log((WEIGHTS @ VALUES)[np.arange(12), OUTCOMES])
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
COLUMNS = {"pandas": pd.Series, "polars": pl.Series, "arrow": lambda v: pa.chunked_array([v])}


def frame(values, order=COLOURS, library="pandas"):
    return FRAMES[library]({name: values[:, COLOURS.index(name)] for name in order})


def models(library="pandas", order=("blue", "red", "green")):
    return {"a": frame(VALUES[:, 0], COLOURS, library), "b": frame(VALUES[:, 1], order, library)}


def indexed(order=COLOURS):
    return {name: own.set_axis(IDS) for name, own in models(order=order).items()}


def loss(predictions, outcomes, **options):
    return P.from_predictions(predictions, outcomes, pool="linear", **options).loss(WEIGHTS)


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("symbols", [None, COLOURS, COLOURS[::-1]])
def test_columns_of_symbols(library, symbols):
    one_hot = frame(np.eye(3)[OUTCOMES], COLOURS[::-1], library)
    for outcomes in (COLUMNS[library](LABELS.tolist()), one_hot):
        assert loss(models(library), outcomes, symbols=symbols) == pytest.approx(RIGHT.mean())


@pytest.mark.parametrize("library", FRAMES)
def test_predict_answers_in_the_fitted_order(library):
    solution = cq.fit(
        P.from_predictions(models(order=COLOURS), LABELS, pool="linear"), {"a": [0.75], "b": [0.25]}
    )
    expected = [0.75, 0.25] @ VALUES
    assert solution.predict(models(library)) == pytest.approx(expected)
    other = P.from_predictions(models(library), LABELS, symbols=COLOURS[::-1], pool="linear")
    assert solution.predict(other) == pytest.approx(expected)


@pytest.mark.parametrize("library", FRAMES)
def test_a_column_for_each_model(library):
    table = FRAMES[library]({"note": IDS, "b": VALUES[:, 1, 0], "a": VALUES[:, 0, 0]})
    happened = COLUMNS[library]((OUTCOMES == 0).tolist())
    assert loss(table, happened, names=["a", "b"]) == pytest.approx(
        loss(VALUES[..., 0], OUTCOMES == 0)
    )


def test_columns_that_are_numbered_or_on_two_levels():
    numbered = {"a": pd.DataFrame(VALUES[:, 0]), "b": pd.DataFrame(VALUES[:, 1])[[2, 0, 1]]}
    assert loss(numbered, OUTCOMES) == pytest.approx(RIGHT.mean())
    assert loss(pd.concat(models(), axis=1), LABELS) == pytest.approx(RIGHT.mean())
    assert loss(VALUES, pd.get_dummies(OUTCOMES)[[1, 2, 0]]) == pytest.approx(RIGHT.mean())


def test_rows():
    given = indexed()
    given["b"] = given["b"].sample(frac=1, random_state=1)
    outcomes = pd.Series([*LABELS, "red"], [*IDS, "spare"]).sample(frac=1, random_state=2)
    mass = pd.Series(MASS, IDS).iloc[::-1]
    problem = P.from_predictions(given, outcomes, sample_weight=mass, pool="linear")
    assert problem.loss(WEIGHTS) == pytest.approx(np.average(RIGHT, weights=MASS))
    _, held = problem.split(0.5, pd.Series(np.arange(12) // 6, IDS).iloc[::-1])
    assert held.loss(WEIGHTS) == pytest.approx(np.average(RIGHT[6:], weights=MASS[6:]))
    solution = cq.relax(problem)
    assert solution.predict(given) == pytest.approx(solution.weights @ VALUES)


def test_rows_that_only_count_from_zero_go_by_position():
    """As `DataFrame(model.predict_proba(X_test))` beside `y_test`."""
    outcomes = pd.Series(LABELS, RNG.permutation(100)[:12])
    assert loss(models(), outcomes) == pytest.approx(RIGHT.mean())


def test_numbers_are_positions_unless_symbols_are_numbers():
    for outcomes in (OUTCOMES, OUTCOMES * 1.0, OUTCOMES.astype(str)):
        assert loss(VALUES, outcomes, symbols=COLOURS) == pytest.approx(RIGHT.mean())
    assert loss(VALUES, 2.0 - OUTCOMES, symbols=["2", "1", "0"]) == pytest.approx(RIGHT.mean())


def test_single_columns():
    tree, net = np.array([[0.6], [0.4], [0.7], [0.2]]), np.array([[0.9], [0.1], [0.4], [0.5]])
    happened, ones = np.array([[1], [0], [1], [0]]), np.ones((4, 1))
    for given in ({"tree": tree, "net": net}, np.stack([tree, net], axis=1)):
        solution = cq.relax(P.from_predictions(given, happened, sample_weight=ones, pool="linear"))
        assert solution.loss == pytest.approx(0.394414, abs=1e-6)
        assert solution.predict(given).shape == (4,)


TALLIES = {
    "pandas": lambda text: pd.Series(list(text)).value_counts(),
    "shares": lambda text: pd.Series(list(text)).value_counts(normalize=True),
    "numbers": lambda text: pd.Series([ord(c) - 97 for c in text]).value_counts(),
    "polars": lambda text: pl.Series(list(text)).value_counts(),
    "counter": Counter,
}


@pytest.mark.parametrize("tally", TALLIES.values(), ids=TALLIES)
def test_tallies(tally):
    priors = {"p": tally("aaabbc"), "q": tally("cccb")}
    problem = P.from_distributions(priors, tally("bbbc"), pool="linear")
    mixture = WEIGHTS @ np.array([[3 / 6, 2 / 6, 1 / 6], [0, 1 / 4, 3 / 4]])
    right = -np.log(mixture) @ [0, 3 / 4, 1 / 4]
    assert problem.loss(WEIGHTS) == pytest.approx(right)
    unnamed = P.from_distributions(list(priors.values()), tally("bbbc"), pool="linear")
    assert unnamed.loss(WEIGHTS) == pytest.approx(right)
    solution = cq.fit(problem, {"p": [0.7], "q": [0.3]})
    order = np.argsort(problem.symbols or [0, 1, 2])
    assert solution.predict(priors)[order] == pytest.approx(mixture)


def test_a_frame_of_priors():
    priors = pd.DataFrame({"p": [3, 2, 1], "q": [1, 1, 2]}, index=list("abc"))
    problem = P.from_distributions(priors, pd.Series({"c": 1, "b": 3}))
    assert problem.loss(WEIGHTS) == P.from_distributions(priors.T.to_numpy(), [0, 3, 1]).loss(
        WEIGHTS
    )


def test_a_tally_of_numbers_beside_arrays_goes_by_number():
    priors, target = [[1, 2, 3, 4], [4, 3, 2, 2]], pd.Series([3, 3, 3, 1]).value_counts()
    right = P.from_distributions(priors, [0, 1, 0, 3]).loss(WEIGHTS)
    assert P.from_distributions(priors, target).loss(WEIGHTS) == right


@pytest.mark.parametrize("pool", ["linear", "log-linear"])
def test_shares_of_votes_count_as_so_many_events(pool):
    votes = RNG.multinomial(4, [0.5, 0.3, 0.2], 12)
    events, symbols = np.divmod(np.repeat(np.arange(36), votes.ravel()), 3)
    options = {"pool": pool, "shrinkage": 0}
    each = cq.relax(P.from_predictions(VALUES[events], symbols, **options))
    for outcomes in (votes, votes / 4, frame(votes, COLOURS[::-1])):
        soft = cq.relax(P.from_predictions(VALUES, outcomes, symbols=COLOURS, **options))
        assert (soft.loss, *soft.weights) == pytest.approx((each.loss, *each.weights), abs=1e-6)
    two = P.from_predictions(VALUES[..., 0], votes[:, 0] / 4, **options)
    assert two.loss(WEIGHTS) == pytest.approx(
        P.from_predictions(VALUES[events, :, 0], symbols == 0, **options).loss(WEIGHTS)
    )


REFUSED = {
    "columns of model 'b' are 'p_red'": lambda: loss(
        models() | {"b": frame(VALUES[:, 1]).add_prefix("p_")}, LABELS
    ),
    "columns of the outcomes are": lambda: loss(models(), pd.get_dummies(LABELS, prefix="is")),
    "clear order, so the outcomes": lambda: loss(models(), OUTCOMES),
    "clear order, so model 'c'": lambda: loss(models() | {"c": VALUES[:, 0]}, LABELS),
    "not in one clear order": lambda: loss(
        {"a": pd.DataFrame(VALUES[:, 0], columns=["p2", "p1", "p0"])}, OUTCOMES
    ),
    "hold no models": lambda: loss(models(), LABELS, names=[]),
    "no row of the outcomes is labelled 'id0'": lambda: loss(
        indexed(), pd.Series(LABELS, ["x", *IDS[1:]])
    ),
    "no row of model 'a' is labelled 'id0'": lambda: loss(
        indexed() | {"a": indexed()["a"].iloc[1:]}, LABELS[1:]
    ),
    "'id1' is repeated": lambda: loss(indexed(), pd.Series(LABELS, ["id1", *IDS[1:]])),
    "same numbers in another order": lambda: loss(models(), pd.Series(LABELS).iloc[::-1]),
    "map each model's name": lambda: loss(list(models().values()), LABELS),
    "two columns of one name": lambda: loss(pd.DataFrame(VALUES[..., 0], columns=["a", "a"]), []),
    "only the column 'no'": lambda: loss(
        {"a": pd.DataFrame({"no": [0.2]})}, ["no"], symbols=["no", "yes"]
    ),
    "only repeats the outcome": lambda: loss(
        table := pd.DataFrame({"a": [0.2, 0.7], "y": [0, 1]}), table["y"]
    ),
    "event 0: the outcome 0 is not among": lambda: loss(VALUES, OUTCOMES, symbols=[1, 2, 3]),
    "event 2: the outcome 3 is not among": lambda: loss(VALUES, OUTCOMES + 1, symbols=COLOURS),
    "event 1: the outcome None": lambda: loss(
        VALUES[:2], pl.Series(["red", None]), symbols=COLOURS
    ),
    "event 1, model 'a': the value is NaN": lambda: loss(pl.DataFrame({"a": [0.5, None]}), [0, 1]),
    "event 1: no symbol happened": lambda: loss(VALUES[:2], [[0, 1, 0], [0, 0, 0]]),
    "shares do not sum to 1": lambda: loss(VALUES[:1], [[0.2, 0.2, 0.2]]),
    "no other distribution has any": lambda: P.from_distributions([Counter("ab")], Counter("xy")),
    "any of the labels 0, 1": lambda: P.from_distributions([pd.Series([1, 2])], Counter(b"ab")),
    "others have none": lambda: P.from_distributions([[1, 2]], Counter("aab")),
    "has the label 'c'": lambda: P.from_distributions([[1, 2]], Counter("ac"), symbols="ab"),
    "whose symbols have no names": lambda: cq.fit(
        P.from_predictions(VALUES, OUTCOMES, names=["a", "b"]), [0.5]
    ).predict(models()),
}


@pytest.mark.parametrize("message", REFUSED)
def test_labels_that_disagree_are_refused(message):
    with pytest.raises(cq.InputError, match=message):
        REFUSED[message]()
