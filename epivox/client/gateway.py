"""These client methods call the gateway, and most of them need a device's token."""

import secrets
import time
from collections.abc import Iterable, Mapping
from datetime import datetime

from epivox.client.transport import Json, NotFoundError, RefusedError, Transport, segment
from epivox.client.uploads import ScreeningAudio, content_id, file_parts
from epivox.errors import InputError, UnavailableError
from epivox.messages import AgeBand, Channel, Sex, Task, write_symptoms

_QUICK_S = 5  # the timeout of the calls during which a person may be waiting at a kiosk
_POLL_S = 0.3


class GatewayCalls(Transport):
    def submit(
        self,
        audio: ScreeningAudio | None = None,
        task: Task = "speech",
        *,
        consent: bool,
        id: str | None = None,
        region: str | None = None,
        recorded_at: datetime | str | None = None,
        channel: Channel | None = None,
        training_consent: bool = False,
        suffix: str = "",
        age: int | None = None,
        age_band: AgeBand | None = None,
        sex: Sex | None = None,
        language: str | None = None,
        symptoms: str | Iterable[str] | None = None,
    ) -> dict[str, str]:
        """Submit one person's screening, and return its `id` and `referral_code` once it is saved.

        `audio` is a path or a file's bytes, a list of those for several trials of `task`, or a
        dict from tasks to either. `consent` must be true. Bytes in a format without a header need
        a `suffix`, such as ".ul". `recorded_at` needs a time zone.

        `symptoms` is a list, which is empty for a person who has none, or the same as text:
        "fever,cough" or "none". With `symptoms`, `audio` may be left out. Of an `age`, in whole
        years, the gateway keeps only the band. `language` is the one in which consent was given.

        The default `id` is made from the audio, so a repeated call never counts twice. Without
        audio it is random, because many people give the same answers.
        """
        if str(consent).lower() != "true":  # the text "false" would pass a test of truth
            raise RefusedError("consent must be true; nothing was sent")
        parts = [] if audio is None else file_parts(audio, task, suffix)
        if not parts and symptoms is None:
            raise RefusedError("there is no recording, and no answer about symptoms")
        if id in (None, ""):
            id = content_id(parts) if parts else secrets.token_hex(16)
        if isinstance(recorded_at, datetime):
            recorded_at = recorded_at.isoformat()
        fields = {
            "id": id,
            "consent": True,
            "training_consent": training_consent,
            "region": region,
            "channel": channel,
            "recorded_at": recorded_at,
            "age": age,
            "age_band": age_band,
            "sex": sex,
            "language": language,
            "symptoms": None if symptoms is None else write_symptoms(symptoms),
        }
        files = [(part.task, (part.name, part.content)) for part in parts]
        given = {name: value for name, value in fields.items() if value is not None}
        return self._json("POST", "/v1/screenings", "referral_code", data=given, files=files)

    def result(self, id: str) -> Json:
        """Return a screening's `status` now and, if that is "done", its `results`."""
        return self._json("GET", f"/v1/screenings/{segment(id)}", "status", timeout=_QUICK_S)

    def wait(self, id: str, timeout_s: float = 60) -> Json:
        """Return a screening's `result` once it is done. A timeout raises `UnavailableError`."""
        deadline = time.monotonic() + timeout_s
        while (result := self.result(id))["status"] == "pending":
            if time.monotonic() >= deadline:
                raise UnavailableError(f"screening {id} is still pending after {timeout_s:g} s")
            time.sleep(_POLL_S)
        return result

    def code_if_sent(self, id: str) -> str | None:
        """Return a screening's referral code if the gateway has it already, and otherwise None."""
        try:
            reply = self._request("HEAD", f"/v1/screenings/{segment(id)}")
        except NotFoundError:
            return None
        except InputError:
            self.result(id)  # a reply to HEAD has no body, so this raises the error with its cause
            raise
        return str(reply.headers.get("Referral-Code", "")) or None

    def withdraw(self, referral_code: str) -> bool:
        """Erase a screening at its person's request, and return whether it was found.

        One that was not found is erased if it still arrives. An analyst's token may do this too.
        """
        return bool(self.withdrawal(referral_code)["found"])

    def withdrawal(self, referral_code: str) -> Json:
        """Withdraw, and return `found` and, for a screening of another region, `elsewhere`."""
        body = {"referral_code": referral_code}
        return self._json("POST", "/v1/withdrawals", "found", json=body, params={"explain": True})

    def script(self, version: int = 1) -> Json:
        """Return this device's name and region, the tasks to record, and the prompts.

        Version 2 adds the questions, and the other languages.
        """
        return self._json("GET", "/v1/script", params={"version": version}, timeout=_QUICK_S)

    def kiosk_labels(self) -> dict[str, str]:
        """Return the texts of the browser kiosk's buttons and notices."""
        return self._json("GET", "/kiosk/labels")

    def heartbeat(self, report: Mapping[str, object]) -> None:
        """Report that this device is alive, with its `level_dbfs` and optionally its `backlog`."""
        self._request("POST", "/v1/heartbeat", json=dict(report), timeout=_QUICK_S)
