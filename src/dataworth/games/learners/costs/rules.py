"""The price of each kind of estimator. The constants were fitted to timings on one core."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from dataworth.games.learners.costs.shape import Shape


@dataclass(frozen=True)
class Price:
    """Seconds to fit, for a call that predicts, and for each row in it; each by rows fitted.

    The last two are for reading a model's trees, in place of calling it.
    """

    fit: Any = 0.0
    call: Any = 0.0
    row: Any = 0.0
    reading_call: Any = 0.0
    reading_row: Any = 0.0

    def __add__(self, other: "Price") -> "Price":
        return Price(*map(np.add, astuple(self), astuple(other)))

    def __mul__(self, times: float) -> "Price":
        return Price(*(part * times for part in astuple(self)))


Rule = Callable[[Any, np.ndarray, Shape], Price]


def price_of(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    """By the first rule that names its class or a base of it."""
    for kind in type(model).__mro__:
        for start, rule in RULES.items():
            if kind.__name__.startswith(start):
                return rule(model, sizes, shape)
    return _made_of_others(model, sizes, shape)


def _setting(model: Any, default: float, *names: str) -> float:
    settings = model.get_params() if hasattr(model, "get_params") else {}
    given = (settings.get(name) for name in names)
    return next((float(one) for one in given if isinstance(one, int | float) and one > 0), default)


def _reading(depth: Any, converting: Any) -> Price:
    return Price(reading_call=converting, reading_row=1e-9 + 1e-9 * depth)


def _leafwise(model: Any, sizes: np.ndarray) -> tuple[np.ndarray, float]:
    """The leaves of a tree that grows leaf by leaf, and what a row's walk through it costs."""
    smallest = _setting(model, 20, "min_data_in_leaf", "min_child_samples", "min_samples_leaf")
    most = _setting(model, 31, "num_leaves", "max_leaf_nodes")
    leaves = np.clip(0.8 * sizes / smallest, 1, min(most, 2 ** _setting(model, 30, "max_depth")))
    return leaves, 5e-10 + 9e-9 * np.log2(leaves)


def _lightgbm(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    leaves, walk = _leafwise(model, sizes)
    # It drops the columns with too few cells to fill a leaf, which in a sparse table is most.
    splits = (leaves - 1) * (4e-6 + (2e-9 if shape.is_sparse else 1e-8) * shape.bins(sizes))
    tree = Price(5e-6 + splits + sizes * (1.5e-8 + 2.5e-9 * shape.cells), 0, walk)
    tree += _reading(1.2 * np.log2(leaves), (1e-5 + 3.2e-6 * leaves) * np.minimum(leaves - 0.99, 1))
    n_trees = _setting(model, 100, "num_iterations", "n_estimators") * shape.outputs
    by_column = 1.2e-6 * shape.sparse_columns
    binning = 8e-4 + 1e-8 * sizes * shape.stored + by_column
    return tree * n_trees + Price(binning, 2e-4, 2e-9 * shape.stored, by_column / 2)


def _histogram_boosting(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    leaves, walk = _leafwise(model, sizes)
    splits = leaves * (1.5e-5 + 8e-7 * shape.columns + 8e-9 * shape.bins(sizes))
    tree = Price(5e-5 + splits + 5e-9 * sizes * shape.columns, 7e-6, walk)
    tree += _reading(1.2 * np.log2(leaves), 8e-5)
    return tree * (_setting(model, 100, "max_iter") * shape.outputs) + Price(1e-3)


def _xgboost(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    depth = np.clip(np.log2(sizes) - 3, 1, _setting(model, 6, "max_depth"))
    splits = np.minimum(0.6 * 2**depth, 1 + sizes / 25) * (1.5e-6 + 4.5e-9 * shape.bins(2 * sizes))
    # Splits on categories are slower to find, to follow and to read.
    slowing = 1 + 4 * shape.text_columns / shape.columns
    fit = 3.5e-5 + splits * slowing + sizes * (3.5e-8 + 1.1e-9 * shape.stored)
    fit += 3.5e-8 * shape.sparse_columns * depth
    tree = Price(fit, 0, 1.2e-9 * depth * slowing) + _reading(depth, 1.5e-5 * depth * slowing**0.5)
    n_trees = _setting(model, 100, "n_estimators") * _setting(model, 1, "num_parallel_tree")
    return tree * (n_trees * shape.outputs) + Price(1.5e-3, 4e-4, 1e-9 * shape.stored)


def _catboost(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    splits = 5e-9 * 2 ** _setting(model, 6, "depth", "max_depth") * shape.bins(2 * sizes)
    # Each category is turned into several running statistics of the label.
    categories = shape.text_columns * (5e-5 + 4e-8 * sizes)
    tree = (splits + sizes * (9e-8 + 1.5e-9 * shape.stored) + categories) * shape.outputs
    n_trees = _setting(model, 1000, "iterations", "n_estimators", "num_boost_round", "num_trees")
    reading = Price(2e-3 + 1e-4 * shape.stored, 5e-4, 3e-7 + 8e-9 * shape.stored)
    return (Price(1e-4 + tree, 0, 2e-9) + _reading(6, 1e-3)) * n_trees + reading


def _tree(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    # A split on a sparse column peels off few rows, so such trees grow deep.
    grown = np.sqrt(sizes) / 2 if shape.is_sparse else 1.3 * np.log2(sizes)
    depth = np.clip(grown, 1, _setting(model, np.inf, "max_depth"))
    tried = getattr(model, "max_features", None) or 1.0
    if isinstance(tried, str):
        tried = int(np.sqrt(shape.columns) if tried == "sqrt" else np.log2(shape.columns + 1))
    share = tried / shape.columns if isinstance(tried, int) else tried
    if shape.is_sparse:
        n_tried = share * shape.columns
        fit = 7e-4 + 1.5e-7 * n_tried + 6.5e-8 * sizes * np.minimum(n_tried, shape.cells * depth)
    else:
        fit = 2e-4 + 4.5e-8 * sizes * depth * share * shape.sorted_columns
    n_nodes = np.minimum(sizes / 2, 2 ** (depth + 1))
    return Price(fit, 1e-5, 3.5e-9 * depth) + _reading(depth, 2e-5 + 2e-7 * n_nodes)


def _forest(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    # A bootstrap holds that share of the rows, and random thresholds need no sorting.
    tree = _tree(model, np.maximum(0.63 * sizes, 1), shape)
    return (tree + Price(2e-4, 0, 2e-9 * shape.outputs)) * _setting(model, 100, "n_estimators")


def _gradient_boosting(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    tree = _tree(model, sizes, shape)
    n_trees = _setting(model, 100, "n_estimators") * shape.outputs
    return (tree + Price(1e-4)) * n_trees


def _neighbours(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    search = sizes * (4e-9 + 2e-11 * shape.columns if not shape.is_sparse else 1.5e-8)
    if shape.columns <= 15 and not shape.is_sparse:
        search = np.minimum(2 * search, 1e-6 + 2.5e-7 * np.sqrt(sizes) * (shape.columns / 14) ** 2)
    return Price(4e-4 + 3e-7 * sizes, 4e-4, 3e-7 + search)


def _kernel_machine(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    a_pair = 7e-9 + 1e-10 * shape.stored
    n_fits = 5 if getattr(model, "probability", False) is True else 1
    return Price(n_fits * (5e-4 + a_pair * sizes**2), 2e-4, 2e-7 + 1.2 * a_pair * sizes)


def _network(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    widths = np.r_[shape.columns, np.ravel(model.hidden_layer_sizes), shape.outputs]
    n_weights = float(widths[:-1] @ widths[1:])
    epoch = np.ceil(sizes / 200) * (1.6e-4 + 5e-9 * n_weights) + 1.6e-10 * sizes * n_weights
    return Price(0.9 * _setting(model, 200, "max_iter") * epoch, 1e-4, 3e-8 + 7e-11 * n_weights)


def _iterative(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    passes = sizes * (1.5e-6 + 2e-8 * shape.stored) + 5e-7 * shape.columns
    return Price(2e-3 + passes * shape.outputs, 1e-4, 2e-8 + 3e-10 * shape.stored * shape.outputs)


def _closed_form(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    return Price(5e-4 + 1e-8 * sizes * shape.stored, 1e-4, 2e-8 + 2e-9 * shape.stored)


def _pipeline(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    *steps, last = (step for _, step in model.steps)
    n_steps = sum(map(_count_steps, steps))
    call = n_steps * (4e-4 + 7e-4 * shape.is_frame) + 3e-4 * shape.text_columns * bool(steps)
    row = 1e-8 * shape.encoded().stored + 1.2e-7 * shape.text_columns + 4e-7 * shape.words
    transforming = Price(2 * call + 2 * row * sizes, call, row, call, row)
    return transforming + price_of(last, sizes, shape.encoded())


def _count_steps(step: Any) -> int:
    parts = getattr(step, "transformers", None) or getattr(step, "steps", None) or ()
    return (not hasattr(step, "steps")) + sum(_count_steps(part[1]) for part in parts)


def _made_of_others(model: Any, sizes: np.ndarray, shape: Shape) -> Price:
    """Ensembles, searches and calibrators cost what their parts do. The unknown cost as linear."""
    parts = [
        part[1] for part in getattr(model, "estimators", None) or () if isinstance(part, tuple)
    ]
    parts += [getattr(model, name, None) for name in ("estimator", "regressor")]
    prices = [price_of(part, sizes, shape) for part in parts if hasattr(part, "fit")]
    copies = _setting(model, 1, "n_estimators")
    if not prices:
        return (_iterative if copies == 1 else _tree)(model, sizes, shape) * copies
    price = sum(prices, Price(2e-4)) * copies
    n_fits = _setting(model, 5, "cv") if hasattr(model, "cv") else 1
    if hasattr(model, "param_grid"):
        n_fits *= len(ParameterGrid(model.param_grid))
    return replace(price, fit=price.fit * n_fits * _setting(model, 1, "n_iter"))


# By the start of a class's name, so that no library has to be imported.
RULES: dict[str | tuple[str, ...], Rule] = {
    "LGBM": _lightgbm,
    "XGB": _xgboost,
    "CatBoost": _catboost,
    "HistGradientBoosting": _histogram_boosting,
    "GradientBoosting": _gradient_boosting,
    ("RandomForest", "ExtraTrees"): _forest,
    "DecisionTree": _tree,
    ("KNeighbors", "RadiusNeighbors"): _neighbours,
    ("SVC", "SVR", "NuSV", "KernelRidge"): _kernel_machine,
    "MLP": _network,
    ("Ridge", "LinearRegression", "GaussianNB", "MultinomialNB", "BernoulliNB"): _closed_form,
    "Pipeline": _pipeline,
}
