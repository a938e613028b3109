"""The one logger, which users know by its name."""

import logging

logger = logging.getLogger("dataworth")
