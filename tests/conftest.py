import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=30, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real series and pools, which the project may not ship."""
    folder = os.environ.get("FCOMBINE_TEST_DATA")
    if not folder:
        pytest.skip("FCOMBINE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep tests away from the user's cached experts and downloads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FCOMBINE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
