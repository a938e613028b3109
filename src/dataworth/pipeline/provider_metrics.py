"""Providers' figures as MLflow metrics, whose names allow few characters."""

import re

import pandas as pd

from dataworth.base.hashing import json_hash
from dataworth.report.history import ALL_ROWS, TITLES

# Each metric is a row in two of MLflow's tables, and a chart in its UI.
MOST_PROVIDERS = 5000
# In lower case only, since MySQL takes Acme and acme for one name.
_PLAIN = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")


def metric_key(provider: str) -> str:
    """The same in every run, and no other provider's: only a hash follows a space."""
    if _PLAIN.fullmatch(provider):
        return provider
    legible = "_".join(re.findall("[A-Za-z0-9]+", provider))[:60]
    return f"{legible or '_'} {json_hash(provider)[:10]}"


def with_keys(figures: pd.DataFrame) -> pd.DataFrame:
    """The largest providers first."""
    named = figures[figures.provider != ALL_ROWS]
    named = named.sort_values(["rows", "provider"], ascending=[False, True])
    return named.assign(key=named.provider.map(metric_key))


def provider_metrics(figures: pd.DataFrame) -> list[tuple[str, float]]:
    logged = figures.head(MOST_PROVIDERS)
    return [
        (f"provider.{column}/{key}", figure)
        for column in TITLES
        for key, figure in zip(logged.key, logged[column], strict=True)
    ]
