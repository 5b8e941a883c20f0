"""This module puts the data source and the dashboards on a Grafana server."""

from urllib.parse import urljoin

from grafana_client import GrafanaApi, TokenAuth
from grafana_client.client import GrafanaException

from epivox.dashboards.grafana import PLUGIN, SOURCE, dashboards
from epivox.errors import InputError


def push(url: str, api: str, grafana_key: str, epivox_token: str) -> list[str]:
    """Create or replace them, and return the dashboards' links."""
    source = {
        **SOURCE,
        "name": "epivox",
        "access": "proxy",
        "url": api.rstrip("/"),
        "jsonData": {"auth_method": "bearerToken", "allowedHosts": [api.rstrip("/")]},
        "secureJsonData": {"bearerToken": epivox_token},
    }
    try:
        grafana = GrafanaApi.from_url(url, credential=TokenAuth(grafana_key), timeout=30)
        if PLUGIN not in {plugin["id"] for plugin in grafana.plugin.list()}:
            raise InputError(f"Grafana lacks a plug-in: run `grafana cli plugins install {PLUGIN}`")
        if SOURCE["uid"] in {one["uid"] for one in grafana.datasource.list_datasources()}:
            grafana.datasource.update_datasource_by_uid(SOURCE["uid"], source)
        else:
            grafana.datasource.create_datasource(source)
        saved = [
            grafana.dashboard.update_dashboard({"dashboard": dashboard, "overwrite": True})
            for dashboard in dashboards()
        ]
    except GrafanaException as error:
        raise InputError(f"Grafana refused: {error}") from None
    return [urljoin(url, one["url"]) for one in saved]
