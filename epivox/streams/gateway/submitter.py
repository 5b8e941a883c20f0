"""This module submits the visits that the gateway runs itself, for browsers and callers."""

import io
from collections.abc import Sequence

from anyio import to_thread

from epivox.errors import InputError, UnavailableError, UnconfirmedError
from epivox.messages import Channel, Recording, referral_code, screening_key
from epivox.retries import retrying
from epivox.store.records import Device
from epivox.streams.gateway.intake import Intake, ScreeningFields, Upload
from epivox.streams.visit.flow import Answer, Submitted

_OUTAGE_S = 120  # a caller cannot send again, so the gateway tries for this long


class GatewaySubmitter:
    """This submitter hands one visit's recordings to the intake, and retries during an outage."""

    def __init__(
        self, intake: Intake, device: Device, channel: Channel, callers: Sequence[str] = ()
    ) -> None:
        self._intake, self._device, self._callers = intake, device, callers
        self._fields = ScreeningFields(consent=True, channel=channel)
        self._key = screening_key(device.name, self._fields.id)
        self._unconfirmed = False
        self.region = device.region

    async def submit(self, recordings: list[Recording], training_consent: bool) -> Submitted:
        update = {"region": self.region, "training_consent": training_consent}
        fields = self._fields.model_copy(update=update)
        try:
            await retrying(self._accept, pause_s=2, limit_s=_OUTAGE_S)(fields, recordings)
        except (InputError, UnavailableError):
            if not self._unconfirmed:
                raise
            return Submitted(referral_code(self._key), confirmed=False)
        return Submitted(referral_code(self._key))

    async def _accept(self, fields: ScreeningFields, recordings: list[Recording]) -> None:
        uploads = [Upload(one.task, "", io.BytesIO(one.audio)) for one in recordings]
        intake, arguments = self._intake, (self._device, fields, uploads, self._callers)
        try:
            await to_thread.run_sync(intake.accept, *arguments, limiter=intake.accept_threads)
        except UnconfirmedError:
            self._unconfirmed = True
            raise

    async def answer(self) -> Answer | None:
        if not self._intake.individual_results:
            return "received"
        result = await to_thread.run_sync(self._intake.result, self._key)
        if result is None or result == "pending":
            return None
        return await to_thread.run_sync(self._intake.advice, result) or "received"
