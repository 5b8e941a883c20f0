"""The store keeps its own time, so that a machine with a wrong clock erases nothing.

The store remembers the latest time that it has seen. A machine's clock is believed if it is a
little behind that, or ahead by no more than an outage would explain. Anything else is a jump, and
the store then counts on from its own time until the clock is corrected or a person confirms it.
"""

import math
import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from epivox.store.changes import Change
from epivox.store.collection import ONLY, Collection
from epivox.store.records import ClockState

if TYPE_CHECKING:
    from epivox.store.base import Store

LONGEST_OUTAGE = timedelta(days=14)
_LONGEST_STEP_BACK = timedelta(days=1)
_FRESH_S = 2


class Clock:
    """Its methods read the store at most every two seconds, and may then block or raise."""

    def __init__(self, store: "Store") -> None:
        self._states = Collection(store, "clock", ClockState)
        self._state, self._read_at = ClockState(), -math.inf
        self._last_tick: tuple[ClockState | None, float] = (None, 0)

    def now(self) -> datetime:
        """Return this machine's time or, after a jump, the store's."""
        return _time_by(self._recent_state(), datetime.now(UTC))

    def lifetime_s(self) -> float:
        """Return the time by which documents expire. It leaves out every confirmed jump."""
        return self.now().timestamp() - self.skipped_s()

    def skipped_s(self) -> float:
        return self._recent_state().skipped_s

    def has_jumped(self) -> bool:
        wall = datetime.now(UTC)
        return _time_by(self._recent_state(), wall) != wall

    def tick(self) -> None:
        """Move the store's time on. Any number of processes may do so, every few seconds."""
        mine, ticked_at = self._last_tick

        def advance(old: ClockState | None) -> tuple[ClockState, Change]:
            state, wall = old or ClockState(), datetime.now(UTC)
            if (seen := _time_by(state, wall)) == wall:
                return ClockState(seen=wall, skipped_s=state.skipped_s), Change()
            if state == mine:  # no other process has counted these seconds
                seen += timedelta(seconds=time.monotonic() - ticked_at)
            update = {"seen": seen, "jumped_to": state.jumped_to or wall}
            return state.model_copy(update=update), Change()

        self._last_tick = self._states.update(ONLY, advance), time.monotonic()

    def confirm(self) -> datetime | None:
        """Believe this machine's clock. If it had jumped, return since when it was doubted."""
        state, wall = self._states.get(ONLY) or ClockState(), datetime.now(UTC)
        if (seen := _time_by(state, wall)) == wall:
            return None
        self.restart(state.skipped_s + (wall - seen).total_seconds())
        return min(seen, state.jumped_to or wall)

    def restart(self, skipped_s: float) -> None:
        """Take this machine's time, whatever the store has seen."""
        self._states.put(ONLY, ClockState(seen=datetime.now(UTC), skipped_s=skipped_s))
        self._read_at = -math.inf

    def _recent_state(self) -> ClockState:
        if time.monotonic() - self._read_at > _FRESH_S:
            self._state, self._read_at = self._states.get(ONLY) or ClockState(), time.monotonic()
        return self._state


def _time_by(state: ClockState, wall: datetime) -> datetime:
    if state.seen is None or -_LONGEST_STEP_BACK <= wall - state.seen <= LONGEST_OUTAGE:
        return wall
    return state.seen
