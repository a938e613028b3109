"""scikit-learn's trees, forests and boosting."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from dataworth.models import links
from dataworth.models.known import Unsupported, check_known, look_up
from dataworth.models.trees.ensemble import Ensemble, Tree, assemble, codes_in, in_column, join

# What each of these does to a prediction is in the fitted trees, or is read below.
SETTINGS = """
    alpha bootstrap categorical_features ccp_alpha class_weight criterion early_stopping init
    interaction_cst l2_regularization learning_rate loss max_bins max_depth max_features max_iter
    max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf min_samples_split
    min_weight_fraction_leaf monotonic_cst n_estimators n_iter_no_change n_jobs oob_score quantile
    random_state scoring splitter subsample tol validation_fraction verbose warm_start
"""
LOSSES = {
    **dict.fromkeys(["squared_error", "absolute_error", "huber", "quantile"], links.AMOUNT),
    **dict.fromkeys(["poisson", "gamma"], links.EXPONENTIAL),
    "log_loss": links.LOGISTIC,
}
# The kinds of split in scikit-learn 1.10: by a set of categories, and by a hash of the category.
BY_SET, BY_HASH = 1, 2


def forest(model: Any, rows: Any) -> Ensemble:
    """A tree is a forest of one."""
    check_known(model, SETTINGS)
    if getattr(model, "is_categorical_", None) is not None:
        rows = model._preprocess_X(rows, reset=False)
    return mean_of_trees(getattr(model, "estimators_", [model]), rows)


def mean_of_trees(estimators: list[Any], rows: Any) -> Ensemble:
    trees = [_tree(each.tree_) for each in estimators]
    link = links.SHARES if is_classifier(estimators[0]) else links.AMOUNT
    return assemble(join(trees), np.asarray(rows, np.float32), link, divisor=len(trees))


def boosting(model: Any, rows: Any) -> Ensemble:
    check_known(model, SETTINGS)
    if model.init not in (None, "zero"):
        raise Unsupported("it starts from another model", "leave `init` unset")
    n_outputs = model.estimators_.shape[1]
    trees = []
    for (_, column), each in np.ndenumerate(model.estimators_):
        tree = _tree(each.tree_)
        steps = model.learning_rate * tree.outputs[:, 0]
        trees.append(tree._replace(outputs=in_column(steps, column, n_outputs)))
    cells = np.asarray(rows, np.float32)
    base = model._raw_predict_init(cells[:1])[0]
    return assemble(join(trees), cells, _link(model, n_outputs), base=base)


def histogram_boosting(model: Any, rows: Any) -> Ensemble:
    """Its trees have no public form. If these names change, the model takes the plain path."""
    check_known(model, SETTINGS)
    cells = model._preprocess_X(rows, reset=False)
    columns = np.arange(cells.shape[1])
    if model.is_categorical_ is not None:
        # It moves the categorical columns to the front.
        columns = np.argsort(~model.is_categorical_, kind="stable")
    n_outputs = model.n_trees_per_iteration_
    trees = [
        _histogram_tree(predictor, columns, output, n_outputs)
        for predictors in model._predictors
        for output, predictor in enumerate(predictors)
    ]
    base = model._baseline_prediction.ravel()
    cells = cells[:, np.argsort(columns)]
    return assemble(join(trees), cells, _link(model, n_outputs), base=base)


def _link(model: Any, n_outputs: int) -> links.Link:
    link = look_up(LOSSES, model.loss, "loss")
    return links.SOFTMAX if n_outputs > 1 else link


def _tree(tree: Any) -> Tree:
    kinds = getattr(tree, "split_kind", np.zeros(0))
    if (kinds >= BY_HASH).any():
        raise Unsupported("it splits categories at random", "use a tree or a random forest")
    left_codes = {
        int(at): codes_in(tree._left_cat_bitset[at]) for at in np.flatnonzero(kinds == BY_SET)
    }
    splits = tree.children_left, tree.children_right, tree.feature, tree.threshold
    return Tree(*splits, tree.missing_go_to_left, tree.value[:, 0], left_codes)


def _histogram_tree(predictor: Any, columns: np.ndarray, output: int, n_outputs: int) -> Tree:
    nodes = predictor.nodes
    return Tree(
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
        right=nodes["right"],
        column=columns[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        outputs=in_column(nodes["value"], output, n_outputs),
        left_codes={
            int(at): codes_in(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]])
            for at in np.flatnonzero(nodes["is_categorical"])
        },
    )
