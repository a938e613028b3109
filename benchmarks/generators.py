"""The usual generators of synthetic tables, as a provider would fit them to its own rows.

Each takes rows of one class, and returns so many new ones. Whole numbers stay whole, and numbers
stay within the range of the real ones. The screen was tuned on `TUNED_ON` and not on `HELD_OUT`.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import ndtr, ndtri
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mutual_info_score, pairwise_distances
from sklearn.mixture import GaussianMixture
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

Generator = Callable[[pd.DataFrame, int, np.random.Generator], pd.DataFrame]


def invent(generator: Generator, own: pd.DataFrame, times: float, rng) -> pd.DataFrame:
    """`times` as many rows as `own`, class by class. A quantity is generated as any column is."""
    own = own.drop(columns="provider", errors="ignore")
    parts = [own] if own.label.nunique() > 20 else [rows for _, rows in own.groupby("label")]
    made = [
        generator(rows.reset_index(drop=True), round(times * len(rows)), rng)
        for rows in parts
        if len(rows) > 2
    ]
    return pd.concat(made, ignore_index=True)[own.columns]


class Points:
    """Rows as scaled numbers and one-hot levels, and back."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows, self.numbers = rows, rows.select_dtypes("number").dropna(axis=1, how="all")
        self.mean, self.scale = self.numbers.mean(), self.numbers.std().fillna(0).replace(0, 1)
        self.levels = {
            name: pd.factorize(rows[name], use_na_sentinel=False)
            for name in rows.columns.difference(self.numbers.columns)
        }
        scaled = ((self.numbers - self.mean) / self.scale).fillna(0).to_numpy(float)
        one_hot = [np.eye(len(levels))[codes] for codes, levels in self.levels.values()]
        self.edges = np.cumsum([scaled.shape[1], *(part.shape[1] for part in one_hot)])
        self.matrix = np.hstack([scaled, *one_hot])

    def back(self, matrix: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
        numbers, *one_hot = np.split(matrix, self.edges[:-1], axis=1)
        made = pd.DataFrame(numbers, columns=self.numbers.columns) * self.scale + self.mean
        made = like(self.numbers, made).mask(
            rng.random(made.shape) < self.numbers.isna().mean().values
        )
        for (name, (_, levels)), part in zip(self.levels.items(), one_hot, strict=True):
            made[name] = levels[part.argmax(axis=1)]
        return made


def like(real: pd.DataFrame, made: pd.DataFrame) -> pd.DataFrame:
    """Numbers within the real range, with no more decimals than the real ones have."""
    for name, column in real.select_dtypes("number").items():
        known = column.dropna()
        decimals = next((n for n in range(7) if np.allclose(known, known.round(n), 0, 1e-9)), 12)
        made[name] = made[name].astype(float).clip(known.min(), known.max()).round(decimals)
    return made


def columns_apart(rows, n, rng):
    return pd.DataFrame({name: rows[name].array[rng.integers(len(rows), size=n)] for name in rows})


def most_typical(rows, n, rng):
    """Of five times as many rows with columns apart, those nearest the middle of the class."""
    made = columns_apart(rows, 5 * n, rng)
    points = Points(made).matrix
    return made.iloc[np.argsort(((points - points.mean(axis=0)) ** 2).sum(axis=1))[:n]]


def interpolated(rows, n, rng):
    """SMOTE: a point between a row and one of its five nearest."""
    points = Points(rows)
    nearest = np.argsort(pairwise_distances(points.matrix), axis=1)[:, 1:6]
    start = rng.integers(len(rows), size=n)
    end, way = nearest[start, rng.integers(nearest.shape[1], size=n)], rng.random((n, 1))
    return points.back((1 - way) * points.matrix[start] + way * points.matrix[end], rng)


def copula(rows, n, rng):
    """Gaussian dependence between the ranks. Numbers lie between the real ones."""
    ranks = rows.rank(na_option="bottom") / (len(rows) + 1)
    correlation = ranks.apply(ndtri).corr().fillna(0).to_numpy(copy=True)
    np.fill_diagonal(correlation, 1)
    drawn = ndtr(rng.multivariate_normal(np.zeros(rows.shape[1]), correlation, n, method="eigh"))
    made = {}
    for (name, column), places in zip(rows.items(), drawn.T, strict=True):
        ordered = column.sort_values().array
        if column.dtype.kind in "if":
            made[name] = np.interp(places * (len(rows) - 1), np.arange(len(rows)), ordered)
        else:
            made[name] = ordered[(places * len(rows)).astype(int)]
    return like(rows, pd.DataFrame(made))


def trees(rows, n, rng):
    """Column by column, a real cell from the leaf of a tree on the columns before it."""
    codes = rows.rank(method="dense", na_option="bottom").to_numpy()
    donors = rng.integers(len(rows), size=(n, rows.shape[1]))
    for at in range(1, rows.shape[1]):
        kind = (
            DecisionTreeRegressor if rows.dtypes.iloc[at].kind in "if" else DecisionTreeClassifier
        )
        tree = kind(min_samples_leaf=5, random_state=0).fit(codes[:, :at], codes[:, at])
        made = np.take_along_axis(codes[:, :at], donors[:, :at], axis=0)
        same_leaf = tree.apply(made)[:, None] == tree.apply(codes[:, :at])
        donors[:, at] = (same_leaf * rng.random(same_leaf.shape)).argmax(axis=1)
    return pd.DataFrame({name: rows[name].array[donors[:, at]] for at, name in enumerate(rows)})


def mixture(rows, n, rng):
    points = Points(rows)
    model = GaussianMixture(min(3, len(rows)), reg_covar=1e-3, random_state=rng.integers(2**31))
    return points.back(rng.permutation(model.fit(points.matrix).sample(n)[0]), rng)


def kernel_density(rows, n, rng):
    """A real row with noise of Scott's bandwidth."""
    points = Points(rows)
    width = len(rows) ** (-1 / (rows.shape[1] + 4)) * points.matrix.std(axis=0)
    drawn = points.matrix[rng.integers(len(rows), size=n)]
    return points.back(drawn + width * rng.standard_normal(drawn.shape), rng)


def bayesian_network(rows, n, rng):
    """A Chow-Liu tree on five bins a column, with numbers drawn evenly within their bin."""
    numbers = rows.select_dtypes("number").columns
    bins = rows.rank(method="dense", na_option="bottom")
    bins[numbers] = np.ceil(5 * rows[numbers].rank(pct=True)).fillna(0)
    bins, width = bins.to_numpy(int), rows.shape[1]
    shared = np.zeros((width, width))
    for one, other in zip(*np.triu_indices(width, 1), strict=True):
        shared[one, other] = -1 - mutual_info_score(bins[:, one], bins[:, other])
    order, parents = breadth_first_order(minimum_spanning_tree(shared), 0, directed=False)
    donors = rng.integers(len(rows), size=(n, width))
    for at in order[1:]:
        alike = bins[donors[:, parents[at]], parents[at], None] == bins[:, parents[at]]
        donors[:, at] = (alike * rng.random(alike.shape)).argmax(axis=1)
    made = pd.DataFrame({name: rows[name].array[donors[:, at]] for at, name in enumerate(rows)})
    for name in numbers:
        at = rows.columns.get_loc(name)
        ends = rows[name].groupby(bins[:, at]).agg(["min", "max"]).loc[bins[donors[:, at], at]]
        made[name] = (ends["min"] + rng.random(n) * (ends["max"] - ends["min"])).to_numpy()
    return like(rows, made)


def autoencoder(rows, n, rng):
    """A small variational autoencoder."""
    import torch
    from torch import nn

    torch.manual_seed(int(rng.integers(2**31)))
    points = Points(rows)
    real, edges = torch.tensor(points.matrix, dtype=torch.float32), points.edges
    encode = nn.Sequential(nn.Linear(real.shape[1], 48), nn.ReLU(), nn.Linear(48, 16))
    decode = nn.Sequential(nn.Linear(8, 48), nn.ReLU(), nn.Linear(48, real.shape[1]))
    optimiser = torch.optim.Adam([*encode.parameters(), *decode.parameters()], 0.02, fused=True)
    for _ in range(150):
        mean, log_scale = encode(real).chunk(2, dim=1)
        made = decode(mean + log_scale.exp() * torch.randn_like(mean))
        divergence = (mean**2 + (2 * log_scale).exp()).sum() / 2 - log_scale.sum()
        optimiser.zero_grad()
        (5 * ((made - real) ** 2).sum() + divergence).backward()
        optimiser.step()
    made = decode(torch.randn(n, 8)).detach().double().numpy()
    made[:, : edges[0]] += 0.1 * rng.standard_normal((n, edges[0]))
    return points.back(made, rng)


def regressions(rows, n, rng):
    """Column by column, from a linear or logistic model on the columns before it."""
    points = Points(rows)
    real, made = (np.ones((size, 1)) for size in (len(rows), n))
    numbers, *one_hot = np.split(points.matrix, points.edges[:-1], axis=1)
    for at, part in enumerate([*numbers.T[:, :, None], *one_hot]):
        if at < numbers.shape[1]:
            model = Ridge().fit(real, part[:, 0])
            errors = rng.choice(part[:, 0] - model.predict(real), n)
            drawn = (model.predict(made) + errors)[:, None]
        elif part.shape[1] > 1:
            model = LogisticRegression(max_iter=300).fit(real, part.argmax(axis=1))
            drawn = rng.multinomial(1, model.predict_proba(made))
        else:
            drawn = np.ones((n, 1))
        real, made = np.hstack([real, part]), np.hstack([made, drawn])
    return points.back(made[:, 1:], rng)


def latent_classes(rows, n, rng):
    """Clusters of about ten rows, and within a cluster each column drawn apart."""
    model = KMeans(max(1, len(rows) // 10), random_state=rng.integers(2**31))
    clusters = model.fit_predict(Points(rows).matrix)
    alike = rng.choice(clusters, n)[:, None] == clusters
    return pd.DataFrame(
        {name: rows[name].array[(alike * rng.random(alike.shape)).argmax(axis=1)] for name in rows}
    )


def principal_components(rows, n, rng):
    """One Gaussian in the eight main directions, with even noise in all others."""
    points = Points(rows)
    mean = points.matrix.mean(axis=0)
    _, sizes, axes = np.linalg.svd((points.matrix - mean) / len(rows) ** 0.5, full_matrices=False)
    made = mean + rng.standard_normal((n, len(sizes[:8]))) * sizes[:8] @ axes[:8]
    noise = np.sqrt((sizes[8:] ** 2).sum() / len(mean))
    return points.back(made + noise * rng.standard_normal(made.shape), rng)


TUNED_ON: dict[str, Generator] = {
    "columns drawn apart": columns_apart,
    "the most typical of those": most_typical,
    "interpolated (SMOTE)": interpolated,
    "Gaussian copula": copula,
    "sequential trees (CART)": trees,
    "Gaussian mixture": mixture,
    "Bayesian network": bayesian_network,
    "kernel density": kernel_density,
}
HELD_OUT: dict[str, Generator] = {
    "chained regressions": regressions,
    "latent classes": latent_classes,
    "principal components": principal_components,
    "variational autoencoder": autoencoder,
}
