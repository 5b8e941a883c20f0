"""A device is a kiosk, a phone line or an uploader. These functions register and retire one."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from epivox.errors import InputError
from epivox.messages import Quality
from epivox.store import Change, Store
from epivox.store.records import Device, Grant, Heartbeat, Region
from epivox.surveillance.access import issue_token, revoke_tokens

_CLIPPED = 0.01
"""A recording counts as clipped from this share of its loud samples."""


class AudioSums(NamedTuple):
    """These are the sums of the measures of some recordings, in the order that is stored."""

    recordings: int
    level_dbfs: int
    snr_db: int
    clipped: int
    bandwidth_hz: int

    @classmethod
    def of(cls, quality: Quality) -> "AudioSums":
        level, snr = round(quality.level_dbfs), round(quality.snr_db)
        return cls(1, level, snr, int(quality.clipped >= _CLIPPED), quality.bandwidth_hz)


def register_device(store: Store, device: Device, timezone: ZoneInfo | None) -> Region:
    """Keep the device. Its region is created if new, with days in UTC unless told otherwise."""
    known = {code.casefold(): region for code, region in store.regions.all().items()}
    new = Region(code=device.region, timezone=timezone or ZoneInfo("UTC"))
    region = known.get(device.region.casefold(), new)
    if region.code != device.region:
        raise InputError(f"region {device.region} is already spelled {region.code}")
    if timezone and timezone.key != region.timezone.key:
        raise InputError(f"region {region.code} already counts its days in {region.timezone}")
    store.regions.put(region.code, region)
    store.devices.put(device.name, device)
    return region


def add_device(
    store: Store, device: Device, timezone: ZoneInfo | None = None, *, replace: bool = False
) -> tuple[Region, str]:
    """Register a device, and return its region and a token. `replace` ends its earlier tokens."""
    if store.devices.get(device.name) and not replace:
        raise InputError(f"device {device.name} exists; --replace gives it a new token")
    region = register_device(store, device, timezone)
    if replace:
        revoke_tokens(store, device.name, of_device=True)
    return region, issue_token(store, Grant(name=device.name, role="device"))


def retire_device(store: Store, name: str) -> None:
    """End a device's tokens and forget it. Its screenings stay counted."""
    if not store.devices.get(name):
        raise InputError(f"there is no device {name}")
    revoke_tokens(store, name, of_device=True)
    kinds = store.devices, store.heartbeats, store.sendings
    store.commit(Change.join(kind.change_to_delete(name) for kind in kinds))


def note_heartbeat(store: Store, name: str, beat: Heartbeat) -> None:
    def with_past(old: Heartbeat | None) -> tuple[Heartbeat, Change]:
        empty_at = (old.empty_at if old else None) if beat.backlog else beat.at
        return beat.model_copy(update={"empty_at": empty_at}), Change()

    store.heartbeats.update(name, with_past)


def last_heard(store: Store) -> dict[str, datetime | None]:
    """Return the time of each registered device's latest heartbeat or accepted screening."""
    beats, sendings = store.heartbeats.all(), store.sendings.all()
    return {
        name: max((one.at for one in (beats.get(name), sendings.get(name)) if one), default=None)
        for name in store.devices.all()
    }


def change_to_count_audio(store: Store, device: str, day: str, sums: AudioSums) -> Change:
    return store.audio_quality.change_to_add(device, day, "", sums)


def audio_by_day(store: Store, devices: Sequence[str], since: date) -> list[dict[date, AudioSums]]:
    return [
        {date.fromisoformat(row.period): AudioSums(*row.numbers) for row in rows}
        for rows in store.audio_quality.read_each(devices, str(since))
    ]
