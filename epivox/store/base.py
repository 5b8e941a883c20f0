"""The store's interface is a few primitives, with typed collections on top of them."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from epivox.store import records
from epivox.store.changes import Change, Marker
from epivox.store.clock import Clock
from epivox.store.collection import ONLY as ONLY
from epivox.store.collection import Collection, Tally

RESULT_LIFETIME = timedelta(days=30)
MARKER_LIFETIME = timedelta(days=400)
"""A repeat of a screening is recognised for this long."""
DELIVERY_LIFETIME = timedelta(days=30)
PER_SCREENING = frozenset({"result", "lab", "caller"})
"""These kinds have too many documents to list, and may outlive their expiry by an hour."""


class StoredSeries(NamedTuple):
    """The counts of one series are the sum of its rows and its blocks."""

    rows: list[tuple[str, str, str]]
    """Each row has a period, a key, and its numbers as text."""
    blocks: dict[str, bytes]
    """Blocks are named by their first period."""


class Store(ABC):
    """Code outside this package uses the collections, the tallies and `commit`.

    Every method may block, and may raise `UnavailableError`. A write is durable when it returns.
    Threads and processes may share a store. Call `migrations.prepare` before using one.
    """

    def __init__(self) -> None:
        self.clock = Clock(self)
        # By the screening's key, which `lab_results` prefixes with the model's name.
        self.pending = Collection(self, "pending", records.Pending, MARKER_LIFETIME)
        self.results = Collection(self, "result", records.Result, RESULT_LIFETIME)
        self.held = Collection(self, "held", records.Result, MARKER_LIFETIME)
        self.lab_results = Collection(self, "lab", str, RESULT_LIFETIME)
        # By the digest of a message.
        self.rejections = Collection(self, "rejection", records.Rejection, RESULT_LIFETIME)
        self.attempts = Collection(self, "attempts", records.Attempts, RESULT_LIFETIME)
        # By referral code.
        self.withdrawals = Collection(self, "withdrawal", records.Withdrawal, MARKER_LIFETIME)
        self.losses = Collection(self, "loss", records.Loss, MARKER_LIFETIME)
        # By a random id, until they are in the journal.
        self.events = Collection(self, "event", records.Event, RESULT_LIFETIME)
        # By region.
        self.regions = Collection(self, "region", records.Region)
        self.region_spellings = Collection(self, "spelling", str)
        self.outlines = Collection(self, "outline", records.Outline)
        self.episodes = Collection(self, "episodes", records.EpisodeLog)
        self.devices_known_from = Collection(self, "rolled-up", date)
        # By device.
        self.devices = Collection(self, "device", records.Device)
        self.heartbeats = Collection(self, "heartbeat", records.Heartbeat)
        self.sendings = Collection(self, "sending", records.Presence, MARKER_LIFETIME)
        self.exclusions = Collection(self, "exclusions", records.ExclusionHistory)
        self.audio_quality = Tally(self, "audio")
        # By the model's NAME/VERSION.
        self.model_files = Collection(self, "model-files", records.ModelFiles)
        self.region_statuses = Collection(self, "standings", records.RegionStatuses)
        # Single documents.
        self.catalogue = Collection(self, "catalogue", records.Catalogue)
        self.latest_pass = Collection(self, "pass", records.Pass)
        self.running_pass = Collection(self, "running-pass", records.RunningPass)
        self.pass_memory = Collection(self, "pass-memory", records.PassMemory)
        self.simulated = Collection(self, "simulated", bool)
        self.format = Collection(self, "format", int)
        self.loading = Collection(self, "loading", records.Loading)
        self.bookmark = Collection(self, "bookmark", records.Bookmark)
        self.sound_key = Collection(self, "sound-key", str)
        # Access, webhooks and calls.
        self.tokens = Collection(self, "token", records.Grant)
        self.sign_in_codes = Collection(self, "sign-in", records.Grant, timedelta(hours=1))
        self.webhooks = Collection(self, "webhook", records.Webhook)
        self.deliveries = Collection(self, "delivery", records.Delivery, DELIVERY_LIFETIME)
        self.callers = Collection(self, "caller", records.Caller)
        self.withdrawn_calls = Collection(self, "withdrawn-calls", int, timedelta(days=8))
        self.caller_keys = Collection(self, "caller-key", str)
        self.calls = Collection(self, "call", records.Call)
        self.used_tickets = Collection(self, "call-used", bool)
        # Running processes.
        self.workers = Collection(self, "worker", records.Presence, timedelta(minutes=1))
        self.stalls = Collection(self, "stall", records.Stall, timedelta(minutes=1))
        self.offsets = Collection(self, "queue", records.Offsets)
        self.metrics = Tally(self, "metrics")
        self._turns = Collection(self, "turn", bool)

    def take_turn(self, job: str, period_s: float) -> bool:
        """Return True to one caller in each period, so that one worker does the job for all."""
        key = f"{job}/{self.clock.lifetime_s() // period_s}"
        return self._turns.add(key, True, timedelta(seconds=period_s))

    def try_writing(self) -> None:
        """Raise `UnavailableError` unless a write succeeds."""
        self._turns.put("trial", True, timedelta(minutes=1))

    def is_simulated(self) -> bool:
        """Return whether `epivox demo` filled this store."""
        return bool(self.simulated.get(ONLY))

    def is_marked(self, key: str) -> bool:
        return self.are_marked([key])[0]

    def change_to_mark(
        self, key: str, lifetime: timedelta = MARKER_LIFETIME, *, must_be_new: bool
    ) -> Change:
        """Return a change that remembers the key of a screening, or of a sound."""
        expires = self.clock.lifetime_s() + lifetime.total_seconds()
        return Change(markers=[Marker.until(key, expires, must_be_new=must_be_new)])

    def change_to_unmark(self, key: str) -> Change:
        return Change(markers=[Marker(key, 0)])

    def unmarked(self, key: str) -> Change:
        """Return a condition: a commit that includes it fails if the key is marked."""
        return Change(markers=[Marker(key, 0, must_be_new=True)])

    def await_replicas(self) -> None:  # noqa: B027
        """Return once every write so far would survive a failover. Most stores have no replica."""

    def require_safe(self) -> None:  # noqa: B027
        """Raise `UnavailableError` if the database's settings let it forget a write."""

    @abstractmethod
    def commit(self, change: Change) -> bool:
        """Make a change. Return False, and change nothing, if something is not as expected.

        After a lost reply it may run twice, so a change with counts should expect something.
        """

    @abstractmethod
    def are_marked(self, keys: Sequence[str]) -> list[bool]: ...

    @abstractmethod
    def marked_keys(self, prefix: str) -> list[str]:
        """Return the marked keys that begin with these 15 hexadecimal digits."""

    @abstractmethod
    def counts(
        self, series: Sequence[str], first: str, last: str, *, blocks: bool = True
    ) -> list[StoredSeries]:
        """Read each series at one instant, in the periods from `first` to `last` inclusive."""

    @abstractmethod
    def drop_counts(self, series: Sequence[str], before: str) -> None: ...

    @abstractmethod
    def read(self, kind: str, keys: Sequence[str]) -> list[str | None]: ...

    @abstractmethod
    def read_all(self, kind: str, limit: int | None, oldest_first: bool) -> dict[str, str]:
        """Return documents by key, in the order of their expiry or in its reverse."""

    @abstractmethod
    def count(self, kind: str) -> int: ...

    @abstractmethod
    def dump(self) -> Generator[Change]:
        """Yield changes that would rebuild the store, with no screening counted in between."""

    @abstractmethod
    def expire(self, now: float) -> None:
        """Delete what has expired by `Clock.lifetime_s`. It works on a full store too.

        Until this runs, expired documents can still be read.
        """
