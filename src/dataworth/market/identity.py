"""The payout id: a hash of the data's content, the settings that decide amounts, and the budget.

An id must outlive upgrades, or a retry would be paid twice. So the code is no part of it, and a
setting that release 0.1.0 lacked is part of it only while it is not at its default.
"""

from typing import Any

from dataworth.base.hashing import json_hash
from dataworth.settings.base import Section
from dataworth.settings.payout import paying_method
from dataworth.settings.root import Settings
from dataworth.tables.table import Dataset

SECTIONS = ("data", "model", "valuation", "payout")
REVISIONS = "data.embed (revisions)"
# The settings of release 0.1.0, which every id holds. Never add to these.
_ALWAYS = {
    "data": "target id provider exclude keep task target_above labels columns types missing "
    "separator decimal date_order quotes encoding sheet",
    "model": "name params uri",
    "valuation": "methods metric precision seed players truncation tolerance beta learning_rate "
    "max_fits max_seconds",
    "payout": "budget currency decimals tolerance delivered near_copies",
}
# These decide no amount. The content of files and models is hashed in place of their names.
_NEVER = (
    "data.train",
    "data.valid",
    "data.test",
    "data.image_folder",
    "data.embed",
    "payout.ledger",
    "payout.draft",
    "payout.redraws",
)


def deciding_settings(settings: Settings, dataset: Dataset) -> dict[str, Any]:
    """All that the id holds of the settings, under keys such as "valuation.seed"."""
    deciding: dict[str, Any] = {}
    for name in SECTIONS:
        section: Section = getattr(settings, name)
        kept = {*_ALWAYS[name].split(), *section.model_dump(exclude_defaults=True)}
        values = section.model_dump(mode="json", include=kept)
        deciding |= {f"{name}.{key}": value for key, value in values.items()}
    if (minimum := settings.payout.minimum) is not None:
        deciding["payout.minimum"] = f"{minimum.normalize():f}"
    if embedded := dataset.embeddings:
        deciding[REVISIONS] = {column: one.model.revision for column, one in embedded.items()}
    method = paying_method(settings.valuation.methods, settings.valuation.truncation)
    return {key: value for key, value in deciding.items() if key not in _NEVER} | {
        "valuation.methods": [method],
        "payout.budget": f"{settings.payout.amount:f}",
    }


def payout_id(data_sha256: str, deciding: dict[str, Any]) -> str:
    basis = json_hash(data_sha256, deciding)
    return json_hash(basis, deciding.get("payout.budget"), deciding.get("payout.currency"))[:20]
