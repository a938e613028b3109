"""What can be refused before any valuation has been paid for."""

from dataworth.settings.root import Settings
from dataworth.tables.candidates import load_candidates
from dataworth.tables.table import Dataset


def check(settings: Settings, dataset: Dataset) -> None:
    if settings.cleaning.candidates:
        load_candidates(settings.cleaning.candidates, settings.data, dataset)
