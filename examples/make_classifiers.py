"""Write classifiers.csv and costs.csv: held-out predictions of 16 classifiers.

The data are the Breast Cancer Wisconsin (Diagnostic) set of Wolberg, Mangasarian and Street
(UCI Machine Learning Repository, CC BY 4.0), as scikit-learn ships it. Each prediction comes from
a classifier that was trained on the other four fifths of the rows.
"""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

CLASSIFIERS = {
    "logistic": LogisticRegression(),
    "forest": RandomForestClassifier(random_state=0),
    "neighbours": KNeighborsClassifier(25),
    "bayes": GaussianNB(),
}
MEASUREMENTS = {
    "size": "radius|perimeter|area",
    "shape": "compactness|concav",
    "surface": "texture|smoothness",
    "all": "",
}


def main() -> None:
    features, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    table, costs = pd.DataFrame(), {}
    for group, pattern in MEASUREMENTS.items():
        own = features.loc[:, features.columns.str.contains(pattern)]
        for kind, classifier in CLASSIFIERS.items():
            model, folds = (
                make_pipeline(StandardScaler(), classifier),
                StratifiedKFold(5, shuffle=True, random_state=0),
            )
            predictions = cross_val_predict(model, own, benign, cv=folds, method="predict_proba")
            table[f"{kind}-{group}"], costs[f"{kind}-{group}"] = predictions[:, 0], own.shape[1]
    table["malignant"] = 1 - benign
    here = Path(__file__).parent
    # Shuffled, because the data set's last rows are mostly benign, and they are the ones held out.
    table.sample(frac=1, random_state=0).to_csv(
        here / "classifiers.csv", index=False, float_format="%.4f"
    )
    pd.Series(costs, name="measurements").to_csv(here / "costs.csv", index_label="model")


if __name__ == "__main__":
    main()
