"""The `source` section of params.yaml: the queries and URLs that the tables are fetched from."""

import re

from pydantic import Field, field_validator

from dataworth.settings.base import Section

IMPORTS_FOLDER = "imports"
_URL = re.compile(r"\s*[A-Za-z][\w+.-]*://")
# A password, a signature, or a web address whose user name may be a token.
_CREDENTIAL = re.compile(r"://.*:.*@|\?|^https?://[^/]*@", re.DOTALL | re.IGNORECASE)


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


class SourceSettings(Section):
    train: str | None = Field(
        None, description="A SQL query or a URL from which each tick fetches data.train."
    )
    valid: str | None = Field(None, description="The same for data.valid.")
    test: str | None = Field(None, description="The same for data.test.")
    answer_seconds: float = Field(
        20, gt=0, description="A source that does not answer within this time is unreachable."
    )
    max_seconds: float = Field(
        3600, gt=0, description="A query or a download that takes longer than this fails."
    )

    @property
    def origins(self) -> dict[str, str]:
        """The query or URL of each table that has one."""
        return {name: text for name in ("train", "valid", "test") if (text := getattr(self, name))}

    @field_validator("train", "valid", "test")
    @classmethod
    def _holds_no_credential(cls, origin: str | None) -> str | None:
        if origin and is_url(origin) and _CREDENTIAL.search(origin):
            raise ValueError(
                "this URL may hold a credential, and params.yaml goes into git. Name an object "
                "store as in s3://BUCKET/PATH, with its keys in the environment; give a signed "
                "web address to `dataworth init` or `dataworth fetch`, which keep it out of git"
            )
        return origin and origin.strip()
