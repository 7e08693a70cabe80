import pytest
from support.sdks import SDKS, Ours


@pytest.fixture(params=SDKS)
def sdk(request):
    return SDKS[request.param]()


@pytest.fixture
def ours(sdk):
    """Our engine, writing for that SDK."""
    return Ours(sdk.name)


@pytest.fixture(params=["to the SDK", "from the SDK"])
def engines(request, sdk, ours):
    """A writer and a reader. We read an SDK even while set to write for the other."""
    other = Ours(next(name for name in SDKS if name != sdk.name))
    return (ours, sdk) if request.param == "to the SDK" else (sdk, other)
