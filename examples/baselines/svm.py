"""Support vector machines, with a Gaussian kernel between scans that are scaled to unit length."""

from sklearn.multioutput import MultiOutputRegressor
from sklearn.svm import SVC, SVR

from kernel import with_kernel
from tuning import run

run(
    lambda _, gamma, cost: with_kernel(gamma, MultiOutputRegressor(SVR(kernel="precomputed", C=cost, epsilon=0.005))),
    lambda _, gamma, cost: with_kernel(gamma, SVC(kernel="precomputed", C=10 * cost)),
    {"gamma": [0.3, 1.0, 3.0], "cost": [3.0, 30.0]},
    max_scans=5000,
)
