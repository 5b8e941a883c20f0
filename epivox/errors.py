"""Callers tell two kinds of failure apart: bad input, and a service that is unavailable."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from pydantic_core import ErrorDetails

T = TypeVar("T", bound=BaseModel)

ANY_REMEDY = "run epivox doctor, and read the log"
_MISMATCH = "string_pattern_mismatch"


class InputError(ValueError):
    """The same input will fail again. The message names the cause, and is fit to show."""


class UnavailableError(RuntimeError):
    """A service, the store or the queue failed.

    The call may have taken effect, and is safe to repeat. `remedy` tells an operator what to do.
    """

    def __init__(self, message: str = "", remedy: str = ANY_REMEDY) -> None:
        super().__init__(message)
        self.remedy = remedy


class UnconfirmedError(UnavailableError):
    """A screening was handed to the queue, which did not say whether it has kept it."""


class BusyError(UnavailableError):
    """The service cannot take this now, and has done nothing. The message is fit to show."""

    status, retry_after_s = 503, 2


def validate(model: type[T], fields: Mapping[str, object]) -> T:
    """Build a model, or raise an `InputError` that names each bad field.

    The error leaves out the field's value, which may be a voice or a secret.
    """
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc']))}: {_plain(problem)}".removeprefix(": ")
            for problem in error.errors()[:5]
        )
        raise InputError("; ".join(problems)) from None


def in_words(rule: str) -> WrapValidator:
    """Annotate a string type, after its pattern, with what to say of a value that fails it."""

    def check(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError as error:
            if error.errors()[0]["type"] == _MISMATCH:
                raise ValueError(rule) from None
            raise

    return WrapValidator(check)


def _plain(problem: ErrorDetails) -> str:
    if problem["type"] == _MISMATCH:  # pydantic's own message shows the regular expression
        return "is empty, or has a character or a form that is not allowed"
    return problem["msg"].replace("Value error, ", "")
