"""One value of each kind that ML tasks pass. Stored files hold these: add to them, change none."""

import dataclasses
import typing
from collections.abc import Callable

import datasets
import geopandas as gpd
import pandas as pd
import pandera.pandas as pa
import torch
from flytekit.types.iterator.json_iterator import JSON
from pandera.typing import DataFrame
from PIL import Image
from shapely import LineString, Point
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

from flyte_nb.values.equality import differences
from flyte_nb.values.introspection import is_stream


class Catch(pa.DataFrameModel):
    boat: str
    crates: int = pa.Field(ge=0)


@dataclasses.dataclass
class Bundle:
    weights: torch.Tensor
    rows: datasets.Dataset | None


def tensor():
    return torch.tensor([[1.5, -2], [0, 256]], dtype=torch.bfloat16, requires_grad=True)


def module():
    network = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.Dropout())
    network[0].load_state_dict({"weight": torch.tensor([[2.0, 3.0]]), "bias": torch.tensor([1.0])})
    return network.eval()


def estimator():
    steps = [("scale", MaxAbsScaler()), ("guess", DummyRegressor())]
    return Pipeline(steps).fit([[1.0], [4.0]], [1.0, 2.0])


def image():
    picture = Image.frombytes("P", (3, 1), bytes([2, 0, 1]))
    picture.putpalette([255, 0, 0, 0, 255, 0, 0, 0, 255])
    return picture


def dataset():
    features = datasets.Features(
        text=datasets.Value("string"),
        label=datasets.ClassLabel(names=["bad", "good"]),
        scores=datasets.List(datasets.Value("float32"), length=2),
    )
    columns = {"text": ["a", "b"], "label": [1, 0], "scores": [[0.5, 1], [2, 3]]}
    return datasets.Dataset.from_dict(columns, features)


def harbours():
    shapes = [Point(10, 60), LineString([(0, 0), (1, 1)]), None]
    return gpd.GeoDataFrame({"depth": [4.5, 9.0, 2.0]}, geometry=shapes, crs="EPSG:25833")


def catch():
    return pd.DataFrame({"boat": ["Tern", "Skua"], "crates": [3, 0]})


class Sample(typing.NamedTuple):
    type: typing.Any
    make: Callable[[], typing.Any]  # anew each time, since writing uses an iterator up


SAMPLES = {
    "tensor": Sample(torch.Tensor, tensor),
    "module": Sample(torch.nn.Module, module),
    "estimator": Sample(BaseEstimator, estimator),
    "image": Sample(Image.Image, image),
    "json_lines": Sample(typing.Iterator[JSON], lambda: iter([{"a": [1, None]}, "é", 2.5])),
    "iterator": Sample(typing.Iterator[int], lambda: iter([3, 1, 2])),
    "dataset": Sample(datasets.Dataset, dataset),
    "geo": Sample(gpd.GeoDataFrame, harbours),
    "pandera": Sample(DataFrame[Catch], catch),
}


def changes(before, after):
    return list(differences(_drained(before), _drained(after)))


def _drained(value):
    if type(value) is dict:
        return {key: _drained(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(_drained, value))
    return ("iterator", list(value)) if is_stream(value) else value
