"""Devices and people get in with tokens. Only a token's hash is stored."""

import hashlib
import secrets
from datetime import timedelta

from epivox.store import Change, Store
from epivox.store.records import Grant


def issue_token(store: Store, grant: Grant, lifetime: timedelta | None = None) -> str:
    token = f"epivox_{secrets.token_urlsafe(32)}"
    store.tokens.put(_hash(token), grant, lifetime)
    return token


def find_grant(store: Store, token: str) -> Grant | None:
    return store.tokens.get(_hash(token))


def revoke_tokens(store: Store, name: str, *, of_device: bool) -> int:
    """End every token of a device, or of a person. Return how many there were."""
    keys = [
        key
        for key, grant in store.tokens.all().items()
        if grant.name == name and (grant.role == "device") == of_device
    ]
    store.commit(Change.join(map(store.tokens.change_to_delete, keys)))
    return len(keys)


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()  # 256 random bits need no slow hash
