"""These are the settings of Kafka and Redis."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, FilePath, SecretStr, model_validator
from pydantic_settings import NoDecode

from epivox.cli.settings.surveillance import split_commas

Names = Annotated[list[str], NoDecode, BeforeValidator(split_commas), Field(min_length=1)]


class ClusterSettings(BaseModel):
    redis_url: SecretStr | None = None
    redis_sentinels: Annotated[list[str], NoDecode, BeforeValidator(split_commas)] = []
    redis_sentinel_password: SecretStr | None = None
    redis_may_forget: bool = False
    kafka: Names = ["127.0.0.1:9092"]
    topic: str = Field("epivox.screenings", pattern=r"^[A-Za-z0-9._-]+$")
    partitions: int = Field(12, ge=1)
    kafka_tls: bool = False
    kafka_ca_file: FilePath | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"

    @model_validator(mode="after")
    def _name_and_password_together(self) -> Self:
        if (self.kafka_username is None) != (self.kafka_password is None):
            raise ValueError("give both kafka_username and kafka_password")
        return self
