"""Devices and people get in with tokens. Only a token's hash is stored."""

import hashlib
import secrets

from epivox.errors import UnavailableError
from epivox.store import Change, Store
from epivox.store.base import ONLY
from epivox.store.records import Bookmark, Grant
from epivox.surveillance.events import change_to_note


def issue_token(store: Store, grant: Grant) -> str:
    token = _new_secret()
    store.tokens.put(_hash(token), grant)
    return token


def find_grant(store: Store, token: str) -> Grant | None:
    """Return what a token allows. A store that awaits a restore cannot call a token unknown."""
    if (grant := store.tokens.get(_hash(token))) is None:
        require_open(store)
    return grant


def require_open(store: Store) -> Bookmark:
    """Raise `UnavailableError` unless the store is known to be the site's own."""
    if bookmark := store.bookmark.get(ONLY):
        return bookmark
    raise UnavailableError(
        "the store is empty or half restored, so counting waits",
        "run epivox restore FILE, or epivox restore --empty if the store is meant to be new;"
        " on a new site, start a gateway or a worker",
    )


def issue_sign_in_code(store: Store, grant: Grant) -> str:
    """Return a code that can be exchanged for a token, once and within an hour."""
    code = _new_secret()
    store.sign_in_codes.put(_hash(code), grant)
    return code


def redeem_sign_in_code(store: Store, code: str) -> str | None:
    grant, unchanged = store.sign_in_codes.watch(key := _hash(code))
    if grant and store.commit(store.sign_in_codes.change_to_delete(key) + unchanged):
        return issue_token(store, grant)
    return None


def cancel_sign_in_codes(store: Store) -> None:
    store.commit(Change.join(map(store.sign_in_codes.change_to_delete, store.sign_in_codes.all())))


def revoke_tokens(store: Store, name: str, *, of_device: bool) -> int:
    """End every token of a device, or of a person. Return how many there were."""
    keys = [
        key
        for key, grant in store.tokens.all().items()
        if grant.name == name and (grant.role == "device") == of_device
    ]
    notes = (change_to_note(store, "token revoked", key) for key in keys)
    store.commit(Change.join([*map(store.tokens.change_to_delete, keys), *notes]))
    return len(keys)


def _new_secret() -> str:
    return f"epivox_{secrets.token_urlsafe(32)}"


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()  # 256 random bits need no slow hash
