"""Settings come from flags, `EPIVOX_*` variables and `epivox.toml`, in that order."""

import tomllib
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import Field, FilePath
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from epivox.cli.settings.cluster import ClusterSettings, Names
from epivox.cli.settings.intake import IntakeSettings
from epivox.cli.settings.surveillance import SurveillanceSettings
from epivox.errors import InputError, validate

_FILE = Path("epivox.toml")


class Settings(BaseSettings, ClusterSettings, IntakeSettings, SurveillanceSettings):
    model_config = SettingsConfigDict(env_prefix="EPIVOX_", env_ignore_empty=True, frozen=True)

    data: Path = platformdirs.user_data_path("epivox")
    host: str = "127.0.0.1"
    port: int | None = Field(None, ge=0, le=65535)
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    max_connections: int = Field(1000, ge=1)
    log_format: Literal["json", "text"] | None = None
    models: Names = ["hoarseness", "covid-cough", "symptoms"]
    device: Literal["cpu", "cuda"] = "cpu"
    jobs: int | None = Field(None, ge=1)
    keep_audio_days: int = Field(0, ge=0, le=365)

    @property
    def sqlite_file(self) -> Path:
        return self.data / "epivox.sqlite"

    @property
    def journal_file(self) -> Path:
        return self.data / "journal.sqlite"

    @property
    def store_name(self) -> str:
        return "Redis" if self.redis_url else str(self.data)


def load_settings(**flags: object) -> Settings:
    """Read and check the settings. A flag that is None was not given."""
    try:
        file = tomllib.loads(_FILE.read_text(encoding="utf-8-sig")) if _FILE.exists() else {}
    except ValueError as error:
        raise InputError(f"{_FILE}: {error}") from None
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return validate(Settings, file | EnvSettingsSource(Settings)() | given)
    except InputError as error:
        raise InputError(f"bad setting: {error}") from None
