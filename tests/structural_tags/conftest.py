import pytest


@pytest.fixture(scope="session")
def xgrammar(skip_if_missing):
    with skip_if_missing():
        import xgrammar

    return xgrammar
