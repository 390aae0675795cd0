"""The posterior mean of a Gaussian process, which is what kernel ridge regression computes."""

import numpy as np
from numpy.typing import NDArray
from sklearn.kernel_ridge import KernelRidge

from kernel import with_kernel
from tuning import run


class OneProcessPerClass(KernelRidge):
    """The class whose indicator has the highest posterior mean."""

    def fit(self, kernel: NDArray[np.float32], classes: NDArray[np.int64]) -> KernelRidge:
        return super().fit(kernel, np.eye(classes.max() + 1)[classes])

    def predict(self, kernel: NDArray[np.float32]) -> NDArray[np.int64]:
        return np.asarray(super().predict(kernel).argmax(1))


run(
    lambda _, gamma, noise: with_kernel(gamma, KernelRidge(noise, kernel="precomputed")),
    lambda _, gamma, noise: with_kernel(gamma, OneProcessPerClass(noise, kernel="precomputed")),
    {"gamma": [0.3, 1.0, 3.0], "noise": [0.003, 0.03]},
    max_scans=5000,
)
