"""Small tables in each layout. Each gives its frames, its options, and the loss of WEIGHTS."""

import numpy as np
import pandas as pd
from oracles import Case, make_case

MODELS, SYMBOLS = ["random_forest", "knn", "café"], ["fall", "large_fall", "rise"]
WEIGHTS = dict(zip(MODELS, (0.5, 0.2, 0.3), strict=True))
CASE, BINARY = make_case(0, 3, events=12, symbols=3), make_case(1, 3, events=12, symbols=2)
IDS, RESULTS = [f"{i:02}" for i in range(12)], np.array(SYMBOLS)[CASE.target.argmax(axis=1)]


def loss(case):
    return case.losses(list(WEIGHTS.values()))[0]


def plain_loss(problem):
    """The loss of WEIGHTS without the floor that the problem would choose."""
    return problem.floored_as(problem.plain_form).loss(WEIGHTS)


def long_frame():
    index = pd.MultiIndex.from_product([IDS, MODELS, SYMBOLS], names=["id", "model", "symbol"])
    return pd.DataFrame(
        {"p": CASE.predictions.ravel(), "result": RESULTS.repeat(9)}, index
    ).reset_index()


def wide_frame():
    names = [f"{model}_{symbol}" for model in MODELS for symbol in SYMBOLS]
    return pd.DataFrame(CASE.predictions.reshape(12, 9), columns=names).assign(
        game_id=IDS, result=RESULTS
    )


def hub():
    frame = long_frame().assign(horizon=1)
    truth = frame[frame.model == "knn"].assign(seen=lambda f: (f.symbol == f.result).astype(int))
    truth = truth[["id", "horizon", "symbol", "seen"]]
    other = truth.assign(horizon=2, seen=(truth.symbol == "rise").astype(int))
    tables = {"forecasts": frame.drop(columns="result"), "truth": pd.concat([other, truth[::-1]])}
    options = {"model_column": "model", "symbol_column": "symbol", "value_column": "p"}
    return tables, options | {"keys": "id,horizon", "outcome": "seen"}, loss(CASE)


def elections():
    frame = pd.DataFrame(CASE.predictions.reshape(36, 3), columns=[f"{s}_chance" for s in SYMBOLS])
    frame = frame.assign(race=np.repeat(IDS, 3), version=MODELS * 12, uncalled=0)
    frame = frame.assign(
        **{f"{s}_won": (RESULTS.repeat(3) == s).astype(int) for s in SYMBOLS[::-1]}
    )
    frame = pd.concat([frame, frame[:3].assign(race="open", uncalled=1)])
    options = {"model_column": "version", "keys": "race", "columns": "{symbol}_chance"}
    return (
        {"races": frame},
        options | {"outcome": "{symbol}_won", "where": "uncalled = 0"},
        loss(CASE),
    )


def games():
    frame = pd.DataFrame(BINARY.predictions[..., 1], columns=[f"{model}_prob1" for model in MODELS])
    frame = frame.assign(old_prob1=np.nan, score1=np.where(BINARY.target[:, 1], 101, 95), score2=99)
    frame = pd.concat([frame, frame[:2].assign(score1=np.nan, score2=np.nan)])
    return (
        {"games": frame},
        {"columns": "{model}_prob1", "outcome": "score1 > score2"},
        loss(BINARY),
    )


def wide():
    return {"wide": wide_frame()}, {"columns": "{model}_{symbol}", "outcome": "result"}, loss(CASE)


def plain():
    frame = pd.DataFrame(BINARY.predictions[..., 1], columns=MODELS).assign(
        y=BINARY.target[:, 1] > 0
    )
    return {"plain": frame}, {"outcome": "y"}, loss(BINARY)


def file_for_each_model():
    frames = [
        pd.DataFrame(p, columns=SYMBOLS).assign(id=IDS) for p in CASE.predictions.swapaxes(0, 1)
    ]
    frames[1] = frames[1].iloc[::-1, ::-1]
    tables = dict(zip(MODELS, frames, strict=True)) | {
        "truth": pd.DataFrame({"id": IDS, "y": RESULTS})
    }
    return tables, {"keys": "id", "outcome": "y"}, loss(CASE)


def binary_file_for_each_model():
    frames = [
        pd.DataFrame({"p": p, "y": BINARY.target[:, 1]}) for p in BINARY.predictions[..., 1].T
    ]
    return dict(zip(MODELS, frames, strict=True)), {"outcome": "y"}, loss(BINARY)


def distribution():
    counts = np.random.default_rng(0).integers(1, 900, (4, 8))
    frame = pd.DataFrame(counts.T, columns=[*MODELS, "seen"]).assign(letter=list("abcdefgh"))
    shares = counts / counts.sum(axis=1, keepdims=True)
    return (
        {"counts": frame},
        {"target": "seen"},
        loss(Case(shares[None, :3], shares[3:], "log-linear")),
    )


LAYOUTS = {
    layout.__name__: layout
    for layout in (
        hub,
        elections,
        games,
        wide,
        plain,
        file_for_each_model,
        binary_file_for_each_model,
        distribution,
    )
}


def write(tables, options, save=lambda frame, path: frame.to_csv(path, index=False)):
    for stem, frame in tables.items():
        save(frame, f"{stem}.csv")
    paths = [f"{stem}.csv" for stem in tables if stem != "truth"]
    return paths, options | ({"outcome_file": "truth.csv"} if "truth" in tables else {})
