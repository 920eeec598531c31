import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def no_window():
    """Draw off screen, and leave no figure or style behind."""
    plt.switch_backend("agg")
    with mpl.rc_context():
        yield
    plt.close("all")
