"""The call router works out a call's caller and region, and runs its visit."""

import hashlib
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import timedelta

from anyio import CapacityLimiter, to_thread

from epivox.errors import InputError
from epivox.store.records import Call, Device
from epivox.streams.gateway.intake import Intake
from epivox.streams.gateway.sockets import running_reader
from epivox.streams.gateway.submitter import GatewaySubmitter
from epivox.streams.telephony.callers import caller_tokens, digits
from epivox.streams.telephony.phone import PhoneLine
from epivox.streams.telephony.prompt_audio import PromptAudio
from epivox.streams.visit.flow import run_visit
from epivox.streams.visit.line import PersonLeftError, WithdrawnError
from epivox.surveillance.regions import is_within

_TICKET_LIFETIME = timedelta(seconds=60)


class CallRouter:
    """Every telephone adapter passes its calls through this router.

    It offers the languages of `prompt_audio`. The methods that are not coroutines block on the
    store. All may raise `InputError` or `UnavailableError`.
    """

    def __init__(
        self,
        intake: Intake,
        prompt_audio: Mapping[str, PromptAudio],
        dialled_regions: Mapping[str, str],
        keypad_regions: Mapping[str, str],
    ) -> None:
        self.intake, self.prompt_audio = intake, prompt_audio
        self._dialled = {digits(number): region for number, region in dialled_regions.items()}
        self._keypad = keypad_regions
        self._loading = CapacityLimiter(1)

    def identify(self, device: Device, caller: str, dialled: str, region: str = "") -> Call:
        """Choose a call's region, and replace the caller's number with tokens."""
        store = self.intake.store
        chosen = region or self._dialled.get(digits(dialled))
        if chosen and not is_within(store, chosen, device.region):
            raise InputError(f"device {device.name} writes only to region {device.region}")
        callers = caller_tokens(store, caller)
        return Call(device=device, region=chosen, callers=callers, at=time.time())

    def expect(self, ticket: str, call: Call) -> None:
        """Store a ticket that admits one audio stream for this call, at any gateway."""
        self.intake.store.calls.put(_hash(ticket), call, _TICKET_LIFETIME)

    def redeem(self, ticket: str) -> Call:
        """Use up a ticket, and return its call."""
        store, key = self.intake.store, _hash(ticket)
        call = store.calls.get(key)
        if (
            call is None
            or time.time() > call.at + _TICKET_LIFETIME.total_seconds()
            or not store.used_tickets.add(key, True, _TICKET_LIFETIME)
        ):
            raise InputError("the call is unknown, has expired or was connected before")
        store.calls.delete(key)
        return call

    async def run_visit(
        self,
        call: Call,
        line: PhoneLine,
        read: Callable[[], Awaitable[None]],
        language: str | None = None,
        with_questions: bool = True,
    ) -> None:
        """Run the visit, while `read` feeds the line. Without a `language`, the caller chooses."""
        region = call.region

        def new_submitter() -> GatewaySubmitter:
            return GatewaySubmitter(self.intake, call.device, "telephone", call.callers, region)

        async def choose_region(keyed: str) -> bool:
            nonlocal region
            chosen = self._keypad.get(keyed, "")
            allowed: bool = await to_thread.run_sync(
                is_within, self.intake.store, chosen, call.device.region
            )
            region = chosen if allowed else region
            return allowed

        if self._keypad and not call.region:
            line.choose_region = choose_region
        with self.intake.lines.reserve():
            script = await to_thread.run_sync(self.intake.script, call.device)
            if not with_questions:
                script = script.model_copy(update={"questions": []})
            sounds = await to_thread.run_sync(
                self._sounds, language, line.play_rate_hz, limiter=self._loading
            )
            async with running_reader(line, read):
                with suppress(PersonLeftError, WithdrawnError):
                    index = await line.choose_language([*sounds.values()]) if len(sounds) > 1 else 0
                    language, line.sounds = [*sounds.items()][index]
                    await run_visit(line, script.in_language(language), new_submitter)

    def _sounds(self, language: str | None, rate_hz: int) -> dict[str, dict[str, bytes]]:
        """Return the sounds of each language that is on offer, or of the one that is asked for."""
        offered = [one for one in self.prompt_audio if language in (None, one)]
        if not offered:
            which = f"the language {language}" if language else "any language"
            raise InputError(f"there are no recordings that match the texts of {which}")
        return {one: self.prompt_audio[one].at(rate_hz) for one in offered}


def _hash(ticket: str) -> str:
    return hashlib.sha256(ticket.encode(errors="replace")).hexdigest()
