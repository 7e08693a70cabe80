import pandas as pd
import pytest


@pytest.fixture
def scores():
    return pd.DataFrame({"name": ["Ada", "Bo", "Cy"], "score": [3, 5, 8], "rate": [0.5, 1.0, 2.5]})
