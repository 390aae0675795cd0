"""Gradient-boosted trees. They see only the order of the levels, so one exponent will do."""

from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.multioutput import MultiOutputRegressor

from tuning import run

SHARED = {"max_features": "sqrt", "subsample": 0.7, "min_samples_leaf": 3}

run(
    lambda seed, max_depth: MultiOutputRegressor(
        GradientBoostingRegressor(
            n_estimators=300, learning_rate=0.05, max_depth=max_depth, random_state=seed, **SHARED
        )
    ),
    lambda seed, max_depth: GradientBoostingClassifier(max_depth=max_depth // 2, random_state=seed, **SHARED),
    {"exponent": [1.0], "max_depth": [6, 10]},
)
