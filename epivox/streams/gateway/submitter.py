"""This module submits the visits that the gateway runs itself, for browsers and callers."""

import asyncio
import io
import logging
from collections.abc import Collection, Sequence

from anyio import to_thread

from epivox.errors import UnavailableError
from epivox.messages import Channel, Outcome, Recording, referral_code, screening_key
from epivox.store.records import Device
from epivox.streams.gateway.intake import Intake, ScreeningFields, Upload

log = logging.getLogger(__name__)

_OUTAGE_S = 120  # a caller cannot send again, so the gateway tries for this long


class GatewaySubmitter:
    """This submitter hands one visit's recordings to the intake, and retries during an outage."""

    def __init__(
        self, intake: Intake, device: Device, channel: Channel, callers: Sequence[str] = ()
    ) -> None:
        self._intake, self._device, self._callers = intake, device, callers
        self._fields = ScreeningFields(consent=True, channel=channel)
        self._key = screening_key(device.name, self._fields.id)
        self.region = device.region

    async def submit(self, recordings: list[Recording], training_consent: bool) -> str:
        intake, clock = self._intake, asyncio.get_running_loop().time
        update = {"region": self.region, "training_consent": training_consent}
        fields = self._fields.model_copy(update=update)
        deadline = clock() + _OUTAGE_S
        while True:
            uploads = [Upload(one.task, "", io.BytesIO(one.audio)) for one in recordings]
            arguments = self._device, fields, uploads, self._callers
            try:
                await to_thread.run_sync(intake.accept, *arguments, limiter=intake.accept_threads)
                return referral_code(self._key)
            except UnavailableError as error:
                if clock() > deadline:
                    raise
                log.warning("%s; trying again", error)
                await asyncio.sleep(2)

    async def outcomes(self) -> Collection[Outcome] | None:
        if not self._intake.individual_results:
            return []
        result = await to_thread.run_sync(self._intake.store.results.get, self._key)
        if result is None or result.status == "pending":
            return None
        return [verdict.outcome for verdict in self._intake.verdicts(result)]
