import matplotlib
import pytest
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

matplotlib.use("Agg")
# Idle BLAS threads busy-wait, which takes cores from the other test workers.
threadpool_limits(1, user_api="blas")


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
