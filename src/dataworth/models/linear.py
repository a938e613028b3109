"""Fitted linear models of scikit-learn, as their coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import discriminant_analysis, linear_model, svm

from dataworth.models import links
from dataworth.models.known import Unsupported, check_known

LOGISTIC = (linear_model.LogisticRegression, linear_model.LogisticRegressionCV)
CLASSIFIERS = (
    *LOGISTIC,
    discriminant_analysis.LinearDiscriminantAnalysis,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    svm.LinearSVC,
)
REGRESSORS = (
    linear_model.ElasticNet,
    linear_model.ElasticNetCV,
    linear_model.HuberRegressor,
    linear_model.Lasso,
    linear_model.LassoCV,
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.SGDRegressor,
    svm.LinearSVR,
)
# What each of these does to a prediction is in the fitted coefficients.
SETTINGS = """
    C Cs alpha alpha_per_target alphas average class_weight copy_X covariance_estimator cv dual
    early_stopping eps epsilon eta0 fit_intercept gcv_mode intercept_scaling l1_ratio l1_ratios
    learning_rate loss max_iter multi_class n_alphas n_components n_iter_no_change n_jobs penalty
    positive power_t precompute priors random_state refit scoring selection shrinkage shuffle solver
    store_covariance store_cv_results tol use_legacy_attributes validation_fraction verbose
    warm_start
"""


@dataclass(frozen=True)
class Linear:
    """`coefficients` are (columns, outputs): one output for an amount or for two classes.

    Only a logistic model's `link` gives its probabilities. Another classifier's gives its decision.
    """

    coefficients: np.ndarray
    intercepts: np.ndarray
    link: links.Link

    def sums(self, cells: np.ndarray) -> np.ndarray:
        return cells @ self.coefficients + self.intercepts

    def scores(self, sums: np.ndarray) -> np.ndarray:
        return self.link.scores(sums)

    def raw_score(self, place: int) -> "Linear":
        """The model of one class's sum."""
        coefficients = links.of_class(self.coefficients, place)
        return Linear(coefficients, links.of_class(self.intercepts, place), links.AMOUNT)


def to_linear(model: Any, needs_chances: bool = False) -> Linear | None:
    """None if the model is not linear. Whoever uses the result must check it against the model."""
    if type(model) not in REGRESSORS + CLASSIFIERS:
        return None
    check_known(model, SETTINGS)
    if needs_chances and type(model) not in REGRESSORS + LOGISTIC:
        raise Unsupported("its probabilities are not logistic", "use LogisticRegression")
    fitted = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    coefficients = np.array(fitted, float, ndmin=2).T
    n_outputs = coefficients.shape[1]
    link = links.LOGISTIC if n_outputs == 1 else links.SOFTMAX
    intercepts = np.zeros(n_outputs) + model.intercept_
    return Linear(coefficients, intercepts, links.AMOUNT if type(model) in REGRESSORS else link)
