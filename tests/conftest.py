import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which are not ours to distribute."""
    if "LOBULA_DATA" not in os.environ:
        pytest.skip("LOBULA_DATA does not name the folder of real recordings")
    return Path(os.environ["LOBULA_DATA"])
