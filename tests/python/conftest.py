import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test, and no process that one starts, sees the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANEFOLD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("LANEFOLD_CACHE_MB", raising=False)
        yield


def pytest_addoption(parser):
    parser.addoption(
        "--array-examples",
        type=int,
        default=1,
        help="sets of dtypes, ranks and layouts for each case of test_arrays.py",
    )
