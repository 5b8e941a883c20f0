"""These are the settings of the gateway, and of the devices that send to it."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    StringConstraints,
    model_validator,
)
from pydantic_settings import NoDecode

from epivox.cli.settings.surveillance import split_commas
from epivox.errors import InputError
from epivox.messages import RegionCode

_Keys = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,16}$")]
_Number = Annotated[str, StringConstraints(pattern=r"^[ +(]*[0-9][0-9 ().-]*$")]


class IntakeSettings(BaseModel):
    url: str = "http://127.0.0.1:8400"
    token: SecretStr | None = None
    microphone: str | None = Field(None, coerce_numbers_to_str=True)
    spool_mb: int = Field(2000, ge=50)

    prompts: Path | None = None
    languages: Annotated[list[str], NoDecode, BeforeValidator(split_commas)] = []
    ask_age: bool = True
    ask_sex: bool = True
    ask_symptoms: bool = True
    patience_s: float = Field(15, ge=1, le=600)
    trials: int = Field(1, ge=1, le=3)
    individual_results: bool = True
    max_calls: int = Field(200, ge=1)
    writes_per_minute: int = Field(6000, ge=1)

    public_url: str | None = Field(None, pattern=r"^https?://[^\s?#]+$")
    twilio_auth_token: SecretStr | None = Field(None, min_length=1)
    audiosocket_host: str = "127.0.0.1"
    audiosocket_port: int | None = Field(None, ge=1, le=65535)
    dialled_regions: dict[_Number, RegionCode] = {}
    keypad_regions: dict[_Keys, RegionCode] = {}

    @model_validator(mode="after")
    def _twilio_has_an_address(self) -> Self:
        if self.twilio_auth_token and not self.public_url:
            raise ValueError("twilio_auth_token needs public_url, the address that Twilio calls")
        return self

    def device_token(self) -> str:
        if self.token is None:
            raise InputError("give a device's token with --token or EPIVOX_TOKEN")
        return self.token.get_secret_value()
