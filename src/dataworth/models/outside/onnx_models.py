"""ONNX models, run by ONNX Runtime."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from dataworth.base.errors import InputError
from dataworth.models.outside.foreign import Foreign, as_type, joined

TYPES = {"float": "float32", "double": "float64", "string": "object"}


class Onnx(Foreign):
    """Its inputs are one for each column, or one matrix. Its first output is its prediction."""

    def __init__(self, model: Any) -> None:
        """`model` is a session, a `ModelProto` or the path of a file."""
        session = model if hasattr(model, "get_inputs") else _open(model)
        self.inputs = session.get_inputs()
        widths = [each.shape[1] if len(each.shape) > 1 else 1 for each in self.inputs]
        self.by_column = all(width == 1 for width in widths) and len(widths) > 1
        if not self.by_column and (len(widths) > 1 or len(self.inputs[0].shape) > 2):
            raise InputError(
                "The ONNX model takes neither one matrix nor one input a column: pass a function "
                "that feeds it a table's rows."
            )
        super().__init__(session, [each.name for each in self.inputs] if self.by_column else None)
        if isinstance(widths[0], int):
            self.n_features_in_ = sum(widths)
        kinds = [each.type.removeprefix("tensor(").removesuffix(")") for each in self.inputs]
        self.types = [np.dtype(TYPES.get(kind, kind)) for kind in kinds]

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        types = self.types if self.by_column else self.types * frame.shape[1]
        columns = [
            as_type(each, dtype) for (_, each), dtype in zip(frame.items(), types, strict=True)
        ]
        return joined(columns, frame.columns)

    def predict(self, rows: Any) -> np.ndarray:
        return np.asarray(self.run(rows, 0))

    def run(self, rows: Any, output: int) -> Any:
        frame = (
            self.taken(rows) if isinstance(rows, pd.DataFrame) else self.typed(pd.DataFrame(rows))
        )
        # ONNX has no missing text, and its converters write an empty one.
        parts = [column for _, column in frame.items()] if self.by_column else [frame]
        feed = {}
        for each, dtype, part in zip(self.inputs, self.types, parts, strict=True):
            cells = (part.fillna("") if dtype.kind == "O" else part).to_numpy(dtype)
            feed[each.name] = cells.reshape((len(frame), -1)[: len(each.shape) or 2])
        names = [self.model.get_outputs()[output].name]
        if self.inputs[0].shape[:1] != [1]:
            return self.model.run(names, feed)[0]
        # It was exported for one row at a time.
        feeds = (
            {name: cells[at : at + 1] for name, cells in feed.items()} for at in range(len(frame))
        )
        return [self.model.run(names, one)[0][0] for one in feeds]

    def as_classifier(self, rows: Any) -> "OnnxClassifier | None":
        """If its outputs are a label and a score for each class, as converters write them."""
        if len(self.model.get_outputs()) != 2:
            return None
        labels, scores = np.ravel(self.predict(rows)), self.run(rows, 1)
        chances = _as_matrix(scores)
        if labels.dtype.kind == "f" or len(labels) != len(chances):
            return None
        are_chances = (chances >= -1e-6).all() and np.allclose(chances.sum(axis=1), 1, atol=1e-3)
        if isinstance(scores[0], dict):
            return OnnxClassifier(self, np.array(list(scores[0])), bool(are_chances))
        if not are_chances:
            return None
        # Only the labels that it gives tell which class a column is.
        seen = pd.Series(labels).groupby(chances.argmax(axis=1)).agg(lambda each: each.mode()[0])
        unseen = "class {}".format if labels.dtype.kind == "O" else int
        classes = [seen.get(at, unseen(at)) for at in range(chances.shape[1])]
        return (
            OnnxClassifier(self, np.array(classes), True)
            if len(set(classes)) == len(classes)
            else None
        )


@dataclass(frozen=True)
class OnnxClassifier:
    model: Onnx
    classes_: np.ndarray
    has_chances: bool

    def predict(self, rows: Any) -> np.ndarray:
        return self.model.predict(rows)

    @available_if(lambda self: self.has_chances)
    def predict_proba(self, rows: Any) -> np.ndarray:
        return _as_matrix(self.model.run(rows, 1))


def _as_matrix(scores: Any) -> np.ndarray:
    if isinstance(scores[0], dict):
        scores = [list(by_class.values()) for by_class in scores]
    return np.asarray(scores, float).reshape(len(scores), -1)


def _open(model: Any) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Errors are raised as well as logged, and converters often misstate an output's shape.
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if hasattr(model, "SerializeToString") else str(model)
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
