"""Ridge regression that predicts each row from all the others, in closed form."""

import numpy as np
from scipy import linalg

# In units of the columns' total variance.
PENALTIES = np.logspace(-2, 3, 11)
USUAL_PENALTY = 4  # its place among them


class BlindRidge:
    """It centres `X` in place, and is fastest if each column is contiguous."""

    def __init__(self, X: np.ndarray, penalties: np.ndarray = PENALTIES) -> None:
        X -= np.full(len(X), 1 / len(X), X.dtype) @ X
        self.X, self.gram = X, (X.T @ X).T
        # A smaller penalty would drown in the rounding of the products.
        least = 16 * np.finfo(X.dtype).eps * len(X)
        self.penalties = penalties.clip(least) * (float(self.gram.trace()) / len(X) or 1.0)

    def predict(self, targets: np.ndarray) -> np.ndarray:
        deviations = (targets - targets.mean(axis=0)).astype(self.X.dtype)
        _, weights, root = self._best_fit(deviations, min(USUAL_PENALTY, len(self.penalties) - 1))
        white = whitened(self.X, root)
        leverage = np.einsum("ij,ij->i", white, white) + 1 / len(white)
        return targets - (deviations - self.X @ weights) / (1 - leverage).clip(1e-4)[:, None]

    def explained(self, targets: np.ndarray) -> np.ndarray:
        """The share of each target's variance that it foresees on new rows, which is often 0."""
        deviations = (targets - targets.mean(axis=0)).astype(self.X.dtype)
        variance = np.einsum("ij,ij->j", deviations, deviations) / len(targets)
        if not variance.any():
            return variance
        errors, *_ = self._best_fit(deviations, len(self.penalties) - 1)
        return (variance - errors).clip(0) / variance.clip(1 / len(targets) ** 2)

    def _best_fit(self, deviations: np.ndarray, start: int) -> tuple[np.ndarray, ...]:
        """Goes from one penalty to its neighbour, as long as the errors fall."""
        known = self.X.T @ deviations, np.einsum("ij,ij->j", deviations, deviations, dtype=float)
        best, place = self._fit(self.penalties[start], *known), start
        for step in (1, -1):
            while 0 <= place + step < len(self.penalties):
                fit = self._fit(self.penalties[place + step], *known)
                if fit[0].sum() >= best[0].sum():
                    break
                best, place = fit, place + step
            if place != start:
                break
        return best

    def _fit(
        self, penalty: float, moments: np.ndarray, squares: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Each target's mean squared error on new rows, the weights, and the `inverse_root`.

        The errors are by generalised cross-validation, which needs no pass over the rows.
        """
        root, n_rows = inverse_root(self.gram, penalty), len(self.X)
        weights = root.T @ (root @ moments)
        left = squares - np.einsum("ij,ij->j", weights, moments + penalty * weights)
        freedom = len(root) - penalty * np.vdot(root.T, root.T)
        return left.clip(0) * n_rows / (n_rows - 1 - freedom) ** 2, weights, root


def inverse_root(gram: np.ndarray, penalty: float) -> np.ndarray:
    """The inverse of the lower Cholesky factor of `gram`, with the penalty on its diagonal."""
    factor, invert = linalg.get_lapack_funcs(("potrf", "trtri"), (gram,))
    penalised = gram.copy("F")
    np.einsum("ii->i", penalised)[:] += penalty
    lower, failed = factor(penalised, lower=True, overwrite_a=True)
    if failed:
        # Rounding outweighed the penalty, as it can among many columns that are all but equal.
        return inverse_root(gram, 10 * penalty)
    return invert(lower, lower=True, overwrite_c=True)[0]


def whitened(X: np.ndarray, root: np.ndarray) -> np.ndarray:
    """`X @ root.T`, in half the time, as `root` is a triangle."""
    return linalg.get_blas_funcs("trmm", (X,))(1.0, root, X, side=1, lower=True, trans_a=True)
