"""``geopandas.GeoDataFrame``, as GeoParquet has it: geometry in WKB, described in the schema."""

import json
from collections.abc import Iterator
from typing import Any

import geopandas as gpd
import pandas as pd

from flyte_nb.deferred_warnings import note_loss
from flyte_nb.errors import UnreadableDataError
from flyte_nb.handles.libraries.base import Decoder, Encoder, handlers
from flyte_nb.storage import uris
from flyte_nb.tables.pandas.restore import read_frame, stream_frames
from flyte_nb.tables.pandas.store import store_frame
from flyte_nb.tables.projection import Columns
from flyte_nb.tables.stored import StoredTable

_KEY = b"geo"
_UNSTATED_CRS = "OGC:CRS84"


class GeoEncoder(Encoder):
    def write(self, frame: gpd.GeoDataFrame, folder: str, declared: list[str]) -> None:
        plain = pd.DataFrame(frame).copy(deep=False)
        plain.attrs = frame.attrs
        described = {}
        for position, (label, column) in enumerate(frame.items()):
            if str(column.dtype) == "geometry":
                shapes = gpd.GeoSeries(column.array)
                stored = shapes.to_wkb(flavor="iso").to_numpy(object, na_value=None)
                plain.isetitem(position, pd.Series(stored, frame.index, object))
                stated = shapes.crs and shapes.crs.to_json_dict()
                described[str(label)] = {"encoding": "WKB", "geometry_types": [], "crs": stated}
        table, hints = store_frame(plain, self.format, note_loss)
        if described:
            if str(active := frame.active_geometry_name) not in described:
                active = next(iter(described))
                note_loss(f"it will come back with {active!r} as its active geometry")
            geo = {"version": "1.0.0", "primary_column": str(active), "columns": described}
            metadata = {**(table.schema.metadata or {}), _KEY: json.dumps(geo)}
            table = table.replace_schema_metadata(metadata)
        self.write_table(table, hints, folder, declared)


class GeoDecoder(Decoder):
    def read(self, table: StoredTable, columns: Columns) -> gpd.GeoDataFrame:
        return _with_geometry(read_frame(table, columns), table)

    def stream(self, table: StoredTable, columns: Columns) -> Iterator[gpd.GeoDataFrame]:
        return (_with_geometry(frame, table) for frame in stream_frames(table, columns))


def _with_geometry(frame: pd.DataFrame, table: StoredTable) -> gpd.GeoDataFrame:
    active = None
    try:
        geo = json.loads((table.schema.metadata or {}).get(_KEY, '{"columns": {}}'))
        for position, label in enumerate(frame.columns):
            if described := geo["columns"].get(str(label)):
                frame.isetitem(position, _shapes(frame.iloc[:, position], described))
                active = label if active is None or str(label) == geo["primary_column"] else active
    except Exception as error:  # shapely and pyproj have errors of their own
        raise UnreadableDataError(
            f"the geometry of {uris.redacted(table.uri)} cannot be read: {error}"
        ) from None
    result = gpd.GeoDataFrame(frame, geometry=active)
    result.attrs = frame.attrs
    return result


def _shapes(column: pd.Series, described: dict[str, Any]) -> Any:
    if described["encoding"] != "WKB":
        raise ValueError(f"its encoding is {described['encoding']!r}; use geopandas.read_parquet")
    stored = column.to_numpy(object, na_value=None)
    return gpd.GeoSeries.from_wkb(stored, crs=described.get("crs", _UNSTATED_CRS)).array


HANDLERS = handlers(gpd.GeoDataFrame, GeoEncoder, GeoDecoder)
