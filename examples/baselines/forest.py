"""A random forest. Trees see only the order of the levels, so one exponent will do."""

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from tuning import run

run(
    lambda seed, **settings: RandomForestRegressor(100, random_state=seed, **settings),
    lambda seed, **settings: RandomForestClassifier(100, random_state=seed, **settings),
    {"exponent": [1.0], "max_features": ["log2", "sqrt", 0.1]},
)
