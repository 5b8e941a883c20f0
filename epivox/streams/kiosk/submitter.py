"""A kiosk submits each screening to its outbox, and asks the gateway for the answer."""

import asyncio
import secrets
from datetime import UTC, datetime

from epivox.client.transport import NotFoundError
from epivox.messages import NO_ANSWERS, Answers, Recording, Screening, referral_code, screening_key
from epivox.streams.kiosk.outbox import Outbox
from epivox.streams.visit.advice import Advice
from epivox.streams.visit.submitter import Erasure, Submitted


class KioskSubmitter:
    """This submitter puts one screening into the outbox."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox, self._id = outbox, secrets.token_hex(16)
        self.referral_code = referral_code(screening_key(outbox.script.device, self._id))

    async def submit(
        self,
        recordings: list[Recording],
        training_consent: bool,
        answers: Answers = NO_ANSWERS,
        language: str | None = None,
    ) -> Submitted:
        screening = Screening(
            id=self._id,
            device=self._outbox.script.device,
            region=self._outbox.script.region,
            channel="kiosk",
            recorded_at=datetime.now(UTC),
            consent=True,
            training_consent=training_consent,
            recordings=recordings,
            answers=answers,
            language=language,
        )
        await asyncio.to_thread(self._outbox.waiting.put, screening)
        return Submitted(self.referral_code)

    async def advice(self) -> Advice | None:
        try:
            result = await asyncio.to_thread(self._outbox.client.result, self._id)
        except NotFoundError:  # it is still in the outbox
            return None
        if result["status"] == "pending":
            return None
        return Advice(recording=result.get("advice"), parts=result.get("parts", {}))

    async def withdraw(self, code: str) -> Erasure:
        reply = await asyncio.to_thread(self._outbox.client.withdrawal, code)
        if reply["found"]:
            return "erased"
        return "elsewhere" if reply.get("elsewhere") else "not_found"
