"""This module submits the visits that the gateway runs itself, for browsers and callers."""

import io
from collections.abc import Sequence

from anyio import to_thread

from epivox.errors import InputError, UnavailableError, UnconfirmedError
from epivox.messages import NO_ANSWERS, Answers, Channel, Recording, referral_code, screening_key
from epivox.retries import retrying
from epivox.store.records import Device
from epivox.streams.gateway.intake import Intake, ScreeningFields, Upload
from epivox.streams.visit.advice import Advice
from epivox.streams.visit.submitter import Erasure, Submitted
from epivox.surveillance.withdrawal import withdraw_and_explain

_OUTAGE_S = 120  # a caller cannot send again, so the gateway tries for this long


class GatewaySubmitter:
    """This submitter hands one screening to the intake, and retries during an outage."""

    def __init__(
        self,
        intake: Intake,
        device: Device,
        channel: Channel,
        callers: Sequence[str] = (),
        region: str | None = None,
    ) -> None:
        self._intake, self._device, self._callers = intake, device, callers
        self._fields = ScreeningFields(consent=True, channel=channel, region=region)
        self._key = screening_key(device.name, self._fields.id)
        self._unconfirmed = False
        self.referral_code = referral_code(self._key)

    async def submit(
        self,
        recordings: list[Recording],
        training_consent: bool,
        answers: Answers = NO_ANSWERS,
        language: str | None = None,
    ) -> Submitted:
        update = answers.model_dump() | {"training_consent": training_consent, "language": language}
        fields = self._fields.model_copy(update=update)
        try:
            await retrying(self._accept, pause_s=2, limit_s=_OUTAGE_S)(fields, recordings)
        except (InputError, UnavailableError):
            if not self._unconfirmed:
                raise
            return Submitted(self.referral_code, confirmed=False)
        return Submitted(self.referral_code)

    async def _accept(self, fields: ScreeningFields, recordings: list[Recording]) -> None:
        uploads = [Upload(one.task, "", io.BytesIO(one.audio)) for one in recordings]
        intake, arguments = self._intake, (self._device, fields, uploads, self._callers)
        try:
            await to_thread.run_sync(intake.accept, *arguments, limiter=intake.accept_threads)
        except UnconfirmedError:
            self._unconfirmed = True
            raise

    async def advice(self) -> Advice | None:
        if not self._intake.individual_results:
            return Advice()
        result = await to_thread.run_sync(self._intake.result, self._key)
        if result is None or result == "pending":
            return None
        return await to_thread.run_sync(self._intake.advice_by_part, result)

    async def withdraw(self, code: str) -> Erasure:
        store, region = self._intake.store, self._device.region
        return await to_thread.run_sync(withdraw_and_explain, store, code, region)
