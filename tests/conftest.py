import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from packaged import installed, tree, wheel  # noqa: F401  (fixtures)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# A background job starts with Ctrl-C ignored, and would pass that on to the tests that press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which are not ours to distribute."""
    if "LOBULA_DATA" not in os.environ:
        pytest.skip("LOBULA_DATA does not name the folder of real recordings")
    return Path(os.environ["LOBULA_DATA"])


def _no_compiler():
    return not shutil.which(os.environ.get("CXX", "g++").split()[0])


@pytest.fixture
def compiler():
    if _no_compiler():
        pytest.skip("needs a C++ compiler")


@pytest.fixture(autouse=True)
def _skip_standalone_brian2_without_a_compiler(monkeypatch):
    if _no_compiler():
        for user in "brian_standalone.Brian2Cpp.reset", "biophysics.cell.compiled":
            monkeypatch.setattr(f"lobula.snn.{user}", lambda *_: pytest.skip("needs a C++ compiler"))
