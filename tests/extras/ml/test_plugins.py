"""Flyte's own plugins, as transformers that we borrow."""

import dataclasses
import os
import typing

import dask
import distributed
import pytest
import xarray as xr
from omegaconf import DictConfig, OmegaConf
from support.sdks import SDKS, Ours, outline, through_bytes

import flyte_nb as fnb
from flyte_nb.tree.relocation import references_in


@pytest.fixture(scope="module")
def _own_dask_cluster(tmp_path_factory):
    """The xarray plugin would start one with a dashboard on every interface."""
    with (
        distributed.LocalCluster(
            n_workers=1,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        dask.config.set({"scheduler-address": cluster.scheduler_address}),
    ):
        yield


@pytest.mark.parametrize("name", SDKS)
def test_omegaconf_crosses_through_each_sdks_plugin(name):
    sdk, ours = SDKS[name](), Ours(name)
    python_type = typing.List[typing.Optional[DictConfig]]
    value = [
        OmegaConf.create({"rate": 0.1, "layers": [64, 32], "optimiser": {"name": "sgd"}}),
        None,
    ]
    assert outline(ours.literal_type(python_type)) == outline(sdk.literal_type(python_type))
    assert sdk.read(ours.write(value, python_type), python_type) == value
    for target in SDKS:
        back = Ours(target).read(sdk.write(value, python_type), python_type)
        assert (type(back[0]), back) == (DictConfig, value)
    fnb.configure(target=name)
    ((_, transformer),) = fnb.audit(python_type).transformers
    assert transformer.startswith(f"{name}'s transformer")


@dataclasses.dataclass
class Survey:
    grid: xr.Dataset


@pytest.mark.usefixtures("_own_dask_cluster")
def test_xarray_goes_through_flytekits_plugin_into_our_store():
    sdk, ours = SDKS["flytekit"](), Ours("flytekit")
    grid = xr.Dataset({"depth": ("x", [1.5, 2.5])}, {"x": [10, 20]})
    fnb.configure(raw_data_prefix="ours")
    assert sdk.read(ours.write(grid, xr.Dataset), xr.Dataset).identical(grid)
    assert ours.read(sdk.write(grid, xr.Dataset), xr.Dataset).identical(grid)
    assert through_bytes(Survey(grid), Survey).grid.identical(grid)
    ((stored, _),) = references_in(fnb.to_literal(Survey(grid)))
    assert (stored.kind, stored.uri.startswith(os.path.abspath("ours"))) == ("dir", True)
    assert fnb.roundtrip(grid).changes == []
