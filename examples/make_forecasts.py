"""Write forecasts.csv and observed.csv: a simulated forecast hub, with gaps and an open week."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

TRENDS = ["fall", "steady", "rise"]
WEEKS, REGIONS = range(1, 21), ["01", "02", "03", "04"]
NOISE = {"mechanistic": 0.9, "seasonal": 1.1, "regression": 1.0, "persistence": 2.0, "survey": 1.2}


def main() -> None:
    rng = np.random.default_rng(0)
    forecasts, observed = [], []
    for week in WEEKS:
        for region in REGIONS:
            truth = 1.5 * rng.normal(size=len(TRENDS))
            if week != WEEKS[-1]:
                observed.append((week, region, rng.choice(TRENDS, p=softmax(truth))))
            for model, noise in NOISE.items():
                if model != "survey" or week > 3:
                    chances = softmax(truth + noise * rng.normal(size=len(TRENDS))).round(3)
                    forecasts += [
                        (model, week, region, *pair) for pair in zip(TRENDS, chances, strict=True)
                    ]
    here = Path(__file__).parent
    pd.DataFrame(forecasts, columns=["model", "week", "region", "trend", "chance"]).to_csv(
        here / "forecasts.csv", index=False
    )
    pd.DataFrame(observed, columns=["week", "region", "happened"]).to_csv(
        here / "observed.csv", index=False
    )


if __name__ == "__main__":
    main()
