"""These are the settings of the workers and the dashboards."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, SecretStr
from pydantic_settings import NoDecode


def split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


class SurveillanceSettings(BaseModel):
    heartbeat_file: Path | None = None
    shadow_models: Annotated[list[str], NoDecode, BeforeValidator(split_commas)] = []
    false_watches_per_year: float = Field(1, ge=0.01, le=6)
    grafana_token: SecretStr | None = None
    """Grafana reads the API with this epivox token."""
    grafana_key: SecretStr | None = None
    """`epivox grafana` writes to Grafana with this token of a service account."""
