import pytest
from bpe_backend.helpers import ENGINES


@pytest.fixture(params=ENGINES[:2])
def engine(request):
    """The name of each engine in turn, for `helpers.load`."""
    return request.param


@pytest.fixture(params=ENGINES)
def any_engine(request):
    """The same, and the kernel without vector instructions."""
    return request.param
