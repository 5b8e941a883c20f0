"""This module recognises a repeat caller without keeping their number."""

import hmac
import re
import secrets
from datetime import timedelta

from epivox.store import Store

_PERIOD_S = 7 * 86_400
_SHORTEST = 3  # an extension
# ANONYMOUS, RESTRICTED, BLOCKED, UNKNOWN and UNAVAILABLE on a keypad, as carriers send them
_WITHHELD = {"266696687", "7378742833", "2562533", "8656696", "86282452253"}


def digits(number: str) -> str:
    """Return the digits of a phone number.

    A name or a SIP address gives an empty string, because its stray digits could make strangers
    look like one caller.
    """
    return re.sub(r"\D", "", number) if re.fullmatch(r"[\d\s+().-]+", number) else ""


def caller_tokens(store: Store, number: str) -> list[str]:
    """Hash a number with this week's key and last week's, so calls within 7 days share a token.

    Each key is random, and is deleted after two weeks. Nobody can then trace its tokens.
    """
    number = digits(number).lstrip("0")
    if len(number) < _SHORTEST or number in _WITHHELD:
        return []
    now = store.clock.lifetime_s()
    week = int(now // _PERIOD_S)
    if store.caller_keys.get(str(week)) is None:
        lifetime = timedelta(seconds=(week + 2) * _PERIOD_S - now)
        store.caller_keys.add(str(week), secrets.token_hex(32), lifetime)
    keys = [store.caller_keys.get(str(one)) for one in (week, week - 1)]
    return [hmac.digest(key.encode(), number.encode(), "sha256")[:16].hex() for key in keys if key]
