"""These client methods read the dashboard's figures, and the state of either server."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Literal, TypedDict, Unpack

from epivox.client.transport import Json, Transport, segment
from epivox.messages import Channel


class RateOptions(TypedDict, total=False):
    """These are the parameters of `/v1/rates`, with `from` spelled `from_`."""

    model: str | None
    model_version: str | None
    channel: Channel | None
    age: str | None
    sex: str | None
    by: Literal["age", "sex"] | None
    from_: date | str | None
    to: date | str | None
    as_of: date | str | None
    resolution: Literal["hour", "day", "week", "mmwr_week", "iso_week"] | None


class DashboardCalls(Transport):
    def rates(self, region: str | None = None, **options: Unpack[RateOptions]) -> list[Json]:
        """Return a row for each region, period and model version, as `pandas.DataFrame` takes them.

        `region` includes all regions below it. `model`, `model_version`, `channel`, `age` and
        `sex` filter the screenings, and `by` splits each row by "age" or "sex". `from_`, `to` and
        `as_of` are dates or ISO text. `resolution` is "day", "week", "iso_week" or "hour".
        """
        return self._list("/v1/rates", "rows", region=region, format="json", **options)

    def export(
        self,
        format: Literal["csv", "delphi", "hubverse", "dhis2"] = "csv",
        region: str | None = None,
        **options: Unpack[RateOptions],
    ) -> str:
        """Return the same figures as `rates`, as CSV text in the given layout."""
        query = _query({"format": format, "region": region, **options})
        return self._request("GET", "/v1/rates", params=query).text

    def overview(
        self,
        *,
        model: str | None = None,
        model_version: str | None = None,
        search: str | None = None,
        days: int | None = None,
        limit: int | None = None,
    ) -> Json:
        """Return the regions, the most urgent first, with their recent counts and trends."""
        return self._get(
            "/v1/overview",
            model=model,
            model_version=model_version,
            search=search,
            days=days,
            limit=limit,
        )

    def regions(self) -> list[Json]:
        """List every region, with its parent and time zone."""
        return self._list("/v1/regions", "regions")

    def region(
        self, code: str, *, model: str | None = None, model_version: str | None = None
    ) -> Json:
        """Return a region's place in the tree, and its level under one model version."""
        return self._get(f"/v1/regions/{segment(code)}", model=model, model_version=model_version)

    def outlines(self) -> Json:
        """Return the outlines of the regions that have one, by code."""
        return dict(self._get("/v1/outlines")["outlines"])

    def models(self) -> list[Json]:
        """List every model version that has run."""
        return self._list("/v1/models", "models")

    def accuracy(self) -> list[Json]:
        """List the accuracy of each model version, by channel and task."""
        return self._list("/v1/accuracy", "accuracy")

    def alerts(
        self,
        region: str | None = None,
        *,
        state: Literal["open", "resolved", "retracted"] | None = None,
        limit: int | None = None,
    ) -> Json:
        """Return up to `limit` episodes as `alerts`, and the number of all as `matching`."""
        return self._get("/v1/alerts", region=region, state=state, limit=limit)

    def devices(
        self, region: str | None = None, *, search: str | None = None, limit: int | None = None
    ) -> Json:
        """Return the state, heartbeat and audio quality of up to `limit` devices, as `devices`."""
        return self._get("/v1/devices", region=region, search=search, limit=limit)

    def held(self) -> list[Json]:
        """List the latest screenings that are not counted yet because their time is impossible."""
        return self._list("/v1/held", "held")

    def rejections(self) -> list[Json]:
        """List the latest messages that could not be scored."""
        return self._list("/v1/rejections", "rejections")

    def losses(self) -> Json:
        """Return the latest screenings that were accepted and lost, and the number `matching`."""
        return self._get("/v1/losses")

    def webhooks(self) -> list[Json]:
        """List the addresses that are told of alerts. This needs an admin's token."""
        return self._list("/v1/webhooks", "webhooks")

    def me(self) -> Json:
        """Return the token's name and role, and whether the data are simulated."""
        return self._get("/v1/me")

    def openapi(self) -> Json:
        """Return the OpenAPI description of the server's routes."""
        return self._get("/v1/openapi.json")

    def health(self) -> Json:
        """Check that the server answers."""
        return self._get("/healthz")

    def ready(self) -> Json:
        """Check that screenings can be counted, or raise `UnavailableError` with the cause."""
        return self._get("/readyz")

    def metrics(self) -> str:
        """Return the server's metrics, in Prometheus's text format."""
        return self._request("GET", "/metrics").text

    def _get(self, path: str, /, **parameters: object) -> Json:
        return self._json("GET", path, params=_query(parameters))

    def _list(self, path: str, field: str, /, **parameters: object) -> list[Json]:
        return list(self._json("GET", path, field, params=_query(parameters))[field])


def _query(parameters: Mapping[str, object]) -> dict[str, str]:
    """Write parameters as text. A datetime, such as a pandas timestamp, gives only its day."""
    return {
        name.removesuffix("_"): str(value.date() if isinstance(value, datetime) else value)
        for name, value in parameters.items()
        if value is not None
    }
