"""This module reads a person's answers from the fields of a form."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, model_validator

from epivox.messages import MAX_AGE, AgeBand, Answers, Sex, Symptom, age_band, read_symptoms


def _tidy(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _band(value: object) -> object:
    """Restore the plus sign, which an unescaped form turns into a space."""
    return "65+" if value == "65 " else _tidy(value)


def _symptoms(value: object) -> object:
    return read_symptoms(value) if isinstance(value, str) else value


class AnswerFields(BaseModel, frozen=True):
    """These fields hold the answers. `age`, in whole years, may be given too: it sets the band."""

    age_band: Annotated[AgeBand | None, BeforeValidator(_band)] = None
    sex: Annotated[Sex | None, BeforeValidator(_tidy)] = None
    symptoms: Annotated[list[Symptom] | None, BeforeValidator(_symptoms)] = None

    @model_validator(mode="before")
    @classmethod
    def _replace_age_by_band(cls, given: Any) -> Any:
        fields = dict(given)
        if (age := fields.pop("age", None)) is None:
            return fields
        years = re.fullmatch(r"([0-9]{1,3})(\.0*)?", str(age).strip())  # pandas writes 34.0
        if not years or int(years[1]) > MAX_AGE:
            raise ValueError(f"age: must be whole years, from 0 to {MAX_AGE}")
        band = age_band(int(years[1]))
        if _band(fields.get("age_band")) not in (None, band):
            raise ValueError("age and age_band disagree: give only one of them")
        return fields | {"age_band": band}

    @property
    def answers(self) -> Answers:
        return Answers(age_band=self.age_band, sex=self.sex, symptoms=self.symptoms)
