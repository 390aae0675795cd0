"""A multilayer perceptron with two hidden layers."""

from scipy.sparse import csr_array
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer

from tuning import run

SHARED = {"hidden_layer_sizes": (128, 128), "batch_size": 64, "max_iter": 40, "tol": 1e-5}

run(
    lambda seed, alpha: make_pipeline(
        Normalizer(), FunctionTransformer(csr_array), MLPRegressor(alpha=alpha, random_state=seed, **SHARED)
    ),
    lambda seed, alpha: make_pipeline(
        Normalizer(),
        FunctionTransformer(csr_array),
        MLPClassifier(alpha=alpha, random_state=seed, **(SHARED | {"max_iter": 20})),
    ),
    {"alpha": [1e-4, 1e-2]},
)
