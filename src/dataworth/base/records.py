"""What the typed records of our JSON files have in common."""

import math
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

# JSON has no NaN, so a figure that is unknown is written as null.
Figure = Annotated[float, BeforeValidator(lambda given: math.nan if given is None else given)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)
