"""A device's report gives its state and the quality of its audio."""

from datetime import date, timedelta
from typing import Literal, get_args

from pydantic import BaseModel, Field

from epivox.store.records import Device, Episode, Exclusion, Heartbeat
from epivox.surveillance.alerts.episodes import episodes
from epivox.surveillance.devices import AudioSums, audio_by_day
from epivox.surveillance.parameters import Parameters
from epivox.surveillance.reader import Reader
from epivox.surveillance.regions import local_today

State = Literal["fault", "silent", "excluded", "ok"]
_RECENT_DAYS, _USUAL_DAYS = 7, 63


class DevicesQuery(Parameters, frozen=True):
    region: str | None = Field(None, description="With all below it.")
    search: str = Field("", description="Part of a device's name.")
    limit: int = Field(100, ge=1, le=10_000)


class Audio(BaseModel):
    """These are means over recordings."""

    recordings: int
    level_dbfs: float
    snr_db: float
    clipped: float = Field(description="The share of recordings that are clipped.")
    bandwidth_hz: float


class DeviceReport(Device, frozen=True):
    state: State
    last_screening: date | None = Field(description="Within the last 63 days.")
    audio: Audio | None = Field(description="Of the last 7 days.")
    usual_audio: Audio | None = Field(description="Of the 56 days before those, or before a fault.")
    heartbeat: Heartbeat | None
    exclusions: list[Exclusion]
    episodes: list[Episode] = Field(description="The open ones.")


class Devices(BaseModel):
    devices: list[DeviceReport]
    matching: int


def device_reports(reader: Reader, query: DevicesQuery) -> Devices:
    """Report on the matching devices. Those that need attention come first."""
    store, tree = reader.store, reader.tree
    regions = set(tree.below(query.region) if query.region else tree.regions)
    notices: dict[str | None, list[Episode]] = {}
    for episode in episodes(store):
        if episode.state == "open":
            notices.setdefault(episode.device, []).append(episode)
    exclusions: dict[str, list[Exclusion]] = {}
    for exclusion in reader.exclusions:
        if not exclusion.undone:
            exclusions.setdefault(exclusion.device, []).append(exclusion)

    def state(device: Device) -> State:
        if any(not one.last for one in exclusions.get(device.name, ())):
            return "excluded"
        kinds = {episode.kind for episode in notices.get(device.name, ())}
        return "fault" if "fault" in kinds else "silent" if kinds else "ok"

    matching = [
        device
        for device in store.devices.all().values()
        if device.region in regions and query.search.casefold() in device.name.casefold()
    ]
    order = get_args(State)
    matching.sort(key=lambda device: (order.index(state(device)), device.region, device.name))
    shown, reports = matching[: query.limit], []
    since = local_today(None) - timedelta(_USUAL_DAYS)
    audio = audio_by_day(store, [device.name for device in shown], since)
    for device, days in zip(shown, audio, strict=True):
        recent = local_today(tree.regions[device.region]) - timedelta(_RECENT_DAYS - 1)
        trouble = [one.onset for one in notices.get(device.name, ()) if one.kind == "fault"]
        trouble += [one.first for one in exclusions.get(device.name, ()) if not one.last]
        report = DeviceReport(
            **device.model_dump(),
            state=state(device),
            last_screening=max(days, default=None),
            audio=_audio([sums for day, sums in days.items() if day >= recent]),
            usual_audio=_audio(
                [sums for day, sums in days.items() if day < min([recent, *trouble])]
            ),
            heartbeat=store.heartbeats.get(device.name),
            exclusions=exclusions.get(device.name, []),
            episodes=notices.get(device.name, []),
        )
        reports.append(report)
    return Devices(devices=reports, matching=len(matching))


def _audio(days: list[AudioSums]) -> Audio | None:
    if not days:
        return None
    n, *sums = map(sum, zip(*days, strict=True))
    level, snr, clipped, bandwidth = (total / n for total in sums)
    return Audio(
        recordings=n, level_dbfs=level, snr_db=snr, clipped=clipped, bandwidth_hz=bandwidth
    )
