"""What can be refused before any valuation has been paid for."""

from dataworth.settings.root import Settings
from dataworth.tables.dataset import Dataset, load_candidates


def check(settings: Settings, dataset: Dataset) -> None:
    if settings.cleaning.candidates:
        load_candidates(settings.cleaning.candidates, settings.data, dataset)
