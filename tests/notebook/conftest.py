import pytest
from support.kernels import kernel_in

SET_UP = """
%load_ext flyte_nb
import pandas as pd, flyte_nb as fnb
df = pd.DataFrame({"name": ["Ada", "Bo"], "score": [1.5, 2.0], "first name": ["a", "b"]})
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with kernel_in(tmp_path_factory.mktemp("kernel")) as started:
        started.outputs(SET_UP)
        yield started
