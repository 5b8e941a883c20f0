"""This module builds Grafana's dashboards, which read the API through the Infinity data source."""

from typing import Any

PLUGIN = "yesoreyeram-infinity-datasource"
SOURCE = {"type": PLUGIN, "uid": "epivox"}
_Json = dict[str, Any]
_COLOURS = {"alert": "#b3261e", "watch": "#b36b00", "fault": "#5b4bb7", "silent": "#55626e"}


def dashboards() -> list[_Json]:
    return [_surveillance(), _operations()]


def _surveillance() -> _Json:
    def rates(title: str, unit: str, about: str, *names: str) -> _Json:
        query = _query(
            "/v1/rates",
            "rows",
            {"start": "timestamp", "model_version": "string", **dict.fromkeys(names, "number")},
            region="${region}",
            model="${model}",
            resolution="${resolution}",
            **{"from": "${__from:date:YYYY-MM-DD}", "to": "${__to:date:YYYY-MM-DD}"},
        )
        panel = _panel("timeseries", title, query | {"format": "timeseries"}, 12, about)
        panel["fieldConfig"] = {
            "defaults": {"unit": unit, "custom": {"showPoints": "auto", "spanNulls": False}},
            "overrides": [
                _override("^.*_(low|high)\\b.*$", "custom.lineStyle", {"fill": "dot"}),
            ],
        }
        return panel

    def interval(title: str, about: str, name: str) -> _Json:
        about = f"{about} Dotted lines bound the 95 % interval. Versions have their own lines."
        return rates(title, "percentunit", about, name, f"{name}_low", f"{name}_high")

    ranked = _panel(
        "table",
        "Where to send tests",
        _query(
            "/v1/overview",
            "cards",
            _columns("name level", "last_7_days.change last_7_days.prevalence detectable screened"),
            model="${model}",
        ),
        12,
        "The most urgent regions first. Counts cover 28 days.",
    )
    ranked["fieldConfig"]["overrides"] += [
        _override("change|prevalence|detectable", "unit", "percentunit")
    ]
    panels = [
        ranked,
        _episodes("Episodes", 12),
        interval("Change from baseline", "In prevalence among people screened.", "change"),
        interval("Corrected prevalence", "Of what the model detects.", "prevalence"),
        interval("Flagged share", "Mostly false positives: not a prevalence.", "rate"),
        rates("Screenings", "short", "A gap is no data.", "screened", "flagged", "unusable"),
    ]
    variables = [
        _variable("model", _query("/v1/models", "models", {"name": "string"})),
        _variable("region", _query("/v1/regions", "regions", {"code": "string"})),
        {"name": "resolution", "type": "custom", "query": "day,mmwr_week,iso_week"},
    ]
    return _dashboard("surveillance", panels, variables)


def _operations() -> _Json:
    devices = _columns(
        "name region channel state last_screening",
        "audio.recordings audio.level_dbfs audio.snr_db audio.clipped heartbeat.backlog",
        "heartbeat.at",
    )
    detection = _columns("", "seconds false_watches_per_year", "at")
    held = _columns("device region arrived", "", "recorded_at")
    rejected = _columns("device reason", "", "at")
    panels = [
        _panel("table", "Devices", _query("/v1/devices", "devices", devices, limit="500"), 24),
        _episodes("Open episodes", 16, state="open"),
        _panel("table", "Latest detection pass", _query("/v1/me", "latest_pass", detection), 8),
        _panel("table", "Held for review", _query("/v1/held", "held", held), 12),
        _panel("table", "Rejected messages", _query("/v1/rejections", "rejections", rejected), 12),
    ]
    return _dashboard("operations", panels, [])


def _episodes(title: str, width: int, **params: str) -> _Json:
    columns = _columns("kind state region detects device found ended acknowledged_by", "")
    return _panel("table", title, _query("/v1/alerts", "alerts", columns, **params), width)


def _columns(texts: str, numbers: str, times: str = "") -> dict[str, str]:
    kinds = {"timestamp": times, "string": texts, "number": numbers}
    return {name: kind for kind, names in kinds.items() for name in names.split()}


def _query(path: str, root: str, columns: dict[str, str], **params: str) -> _Json:
    return {
        "refId": "A",
        "datasource": SOURCE,
        "type": "json",
        "source": "url",
        "parser": "backend",
        "format": "table",
        "url": path,
        "url_options": {
            "method": "GET",
            "data": "",
            "params": [{"key": key, "value": value} for key, value in params.items()],
        },
        "root_selector": root,
        "columns": [
            {"selector": name, "text": name.replace(".", " "), "type": kind}
            for name, kind in columns.items()
        ],
    }


def _override(pattern: str, setting: str, value: object) -> _Json:
    matcher = {"id": "byRegexp", "options": f"/{pattern}/"}
    return {"matcher": matcher, "properties": [{"id": setting, "value": value}]}


def _panel(kind: str, title: str, query: _Json, width: int, about: str = "") -> _Json:
    colours = [{"type": "value", "options": {k: {"color": c} for k, c in _COLOURS.items()}}]
    overrides = [
        _override("^(level|kind|state)$", "mappings", colours),
        _override("^(level|kind|state)$", "custom.cellOptions", {"type": "color-text"}),
    ]
    return {
        "type": kind,
        "title": title,
        "description": about,
        "datasource": SOURCE,
        "targets": [query],
        "gridPos": {"w": width, "h": 9},
        "fieldConfig": {"defaults": {}, "overrides": overrides},
    }


def _variable(name: str, query: _Json) -> _Json:
    wrapped = {"queryType": "infinity", "query": "", "infinityQuery": query, "refId": "variable"}
    return {"name": name, "type": "query", "datasource": SOURCE, "query": wrapped, "refresh": 1}


def _dashboard(name: str, panels: list[_Json], variables: list[_Json]) -> _Json:
    filled = 0
    for number, panel in enumerate(panels, 1):
        panel["id"] = number
        panel["gridPos"] |= {"x": filled % 24, "y": filled // 24 * 9}
        filled += panel["gridPos"]["w"]
    return {
        "uid": f"epivox-{name}",
        "title": f"epivox {name}",
        "tags": ["epivox"],
        "schemaVersion": 41,
        "timezone": "utc",  # a day is sent as its date, which Grafana reads as midnight in UTC
        "time": {"from": "now-90d", "to": "now"},
        "refresh": "1m",
        "templating": {"list": variables},
        "panels": panels,
    }
