"""A model whose columns are declared apart from it: by an MLflow signature, or by the user."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from dataworth.models.outside.foreign import Foreign, as_type, is_number, joined


class Declared(Foreign):
    """`types` are those that its columns must be given, by name."""

    def __init__(
        self, model: Any, names: list[str], types: dict[str, np.dtype] | None = None
    ) -> None:
        super().__init__(model, names)
        self.types = types or {}

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        assert self.names is not None
        columns = [
            self._column(name, column)
            for name, (_, column) in zip(self.names, frame.items(), strict=True)
        ]
        return joined(columns, self.names)

    def _column(self, name: str, column: pd.Series) -> pd.Series:
        dtype = self.types.get(name)
        # A model that is loaded as itself needs only its codes as the text that it knows them by.
        enforced = isinstance(self.model, PythonFunction)
        if dtype is None or not (enforced or (dtype.kind in "OU" and is_number(column))):
            return column
        return as_type(column, dtype)

    def _given(self, rows: Any) -> Any:
        frame = self.taken(
            rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows, columns=self.names)
        )
        nameless = hasattr(self.model, "n_features_in_") and not hasattr(
            self.model, "feature_names_in_"
        )
        return frame.to_numpy() if nameless and not isinstance(self.model, Foreign) else frame

    def predict(self, rows: Any) -> Any:
        return self.model.predict(self._given(rows))

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, rows: Any) -> np.ndarray:
        return self.model.predict_proba(self._given(rows))

    @property
    def classes_(self) -> np.ndarray:
        return self.model.classes_


@dataclass(frozen=True)
class PythonFunction:
    """An MLflow `pyfunc` model, which refuses anything but what its signature declares."""

    model: Any

    @property
    def n_features_in_(self) -> int:
        """Only a model that takes one matrix has it, and that one's columns have no names."""
        if (
            len(tensors := self._tensors()) == 1
            and len(tensors[0].shape) == 2
            and tensors[0].shape[1] > 1
        ):
            return int(tensors[0].shape[1])
        raise AttributeError("n_features_in_")

    def _tensors(self) -> list:
        schema = self.model.metadata.get_input_schema()
        return schema.inputs if schema and schema.is_tensor_spec() else []

    def predict(self, rows: Any) -> Any:
        tensors = self._tensors()
        if len(tensors) == 1:
            (only,) = tensors
            cells = np.asarray(rows, only.type).reshape(len(rows), *only.shape[1:])
            rows = {only.name: cells} if only.name else cells
        elif tensors:
            rows = {
                each.name: rows[each.name].to_numpy(each.type).reshape(len(rows), *each.shape[1:])
                for each in tensors
            }
        elif (schema := self.model.metadata.get_input_schema()) and not schema.has_input_names():
            frame = pd.DataFrame(rows)
            types = [each.type.to_numpy() for each in schema.inputs]
            columns = [
                as_type(each, dtype) for (_, each), dtype in zip(frame.items(), types, strict=True)
            ]
            rows = joined(columns, range(len(types)))
        outputs = self.model.predict(rows)
        return next(iter(outputs.values())) if isinstance(outputs, dict) else outputs


def with_signature(model: Any, schema: Any) -> Any:
    """The model under the names and types of MLflow's input `schema`, if that names columns."""
    if not schema or not schema.has_input_names():
        return model
    if schema.is_tensor_spec():
        by_column = all(tuple(each.shape[1:]) in ((), (1,)) for each in schema.inputs)
        return Declared(model, schema.input_names()) if by_column else model
    plain = [each for each in schema.inputs if hasattr(each.type, "to_numpy")]
    types = {each.name: each.type.to_numpy() for each in plain if each.type.name != "binary"}
    return Declared(model, schema.input_names(), types)
