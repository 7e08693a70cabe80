"""scikit-learn's estimators and pipelines."""

from typing import IO, Any

import cloudpickle
import joblib

from flyte_nb.conversion.codecs.libraries.base import LibraryCodec, on_disk
from flyte_nb.wire.targets import ESTIMATOR_FORMAT


class EstimatorCodec(LibraryCodec):
    format, file_name, flytekit_tag = ESTIMATOR_FORMAT, "estimator.joblib", "Sklearn Estimator"

    def save(self, value: Any, stream: IO[bytes]) -> None:
        # joblib reads any pickle, but cannot write a notebook's own classes and lambdas.
        cloudpickle.dump(value, stream, protocol=5)

    def load(self, uri: str) -> Any:
        with on_disk(uri) as path:
            return joblib.load(path)
