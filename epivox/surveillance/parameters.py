"""These types check what a person asks for, as it comes in a query string or a JSON body."""

from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, model_validator


class Parameters(BaseModel, frozen=True, extra="forbid"):
    """An empty value counts as no value."""

    @model_validator(mode="before")
    @classmethod
    def _without_empty(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value != ""}


def _iso_date(value: object) -> object:
    """Pydantic would take 20260302 for a count of seconds."""
    return date.fromisoformat(value) if isinstance(value, str) else value


Day = Annotated[date, BeforeValidator(_iso_date)]
