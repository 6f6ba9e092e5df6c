"""Settings for unit tests and doctests alike."""

import importlib
import os
import sys

import pytest

# Tests run in parallel and on small matrices, where BLAS threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TQDM_DISABLE", "1")
# The notebooks' kernels inherit this environment, and need Jupyter's own backend.
os.environ.pop("MPLBACKEND", None)
# If pytest were first to import the module `infer.naive`, it would hide the function of that name.
importlib.import_module("psi_edu.infer")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture(autouse=True)
def _restore_settings(request):
    """Keep `psi_edu.teaching.setup`, in its own tests, from changing how other tests print."""
    if "teaching" not in request.node.nodeid:
        yield
        return
    from book.tools.selfchecks import settings_restored

    with settings_restored():
        yield
