"""A Gaussian kernel as one matrix product, which is far quicker than libsvm's own."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer


class Kernel(TransformerMixin, BaseEstimator):
    """Turns each scan into `exp(-gamma * distance²)` to every training scan."""

    def __init__(self, gamma: float) -> None:
        self.gamma = gamma

    def fit(self, scans: NDArray[np.float32], _: object = None) -> Self:
        self.known_ = scans
        return self

    def transform(self, scans: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(rbf_kernel(scans, self.known_, gamma=self.gamma))


def with_kernel(gamma: float, model: Any) -> Pipeline:
    return make_pipeline(Normalizer(), Kernel(gamma), model)
