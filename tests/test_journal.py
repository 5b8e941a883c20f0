"""The journal and the pending screenings, on both stores, without any server."""

import asyncio
from datetime import timedelta
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epivox.errors import UnavailableError, UnconfirmedError
from epivox.messages import referral_code
from epivox.store.backup import restore_backup, write_backup
from epivox.store.base import ONLY
from epivox.store.records import Address, Pending
from epivox.store.sqlite import SqliteStore
from epivox.streams.gateway import submitter
from epivox.streams.queues.journal_file import JournalFile
from epivox.surveillance.alerts.webhooks import add_webhook, remove_webhook
from epivox.surveillance.events import change_to_note
from epivox.surveillance.journal import follow_journal, trim_journal, write_journal
from epivox.surveillance.losses import find_losses
from epivox.surveillance.results import record
from epivox.surveillance.withdrawal import withdraw
from tests.support.builders import new_store, outcomes_by_cell, result, screening
from tests.test_gateway import AUDIO, Gateway


def count(store, number):
    key = screening(id=str(number)).key
    record(store, key, result(), change_to_note(store, "counted", key))
    return referral_code(key)


def keep(store, journal):
    write_journal(store, journal)
    follow_journal(store, journal)


def restored(folder, journal):
    restore_backup(store := SqliteStore(folder / "restored"), folder / "backup")
    follow_journal(store, journal)
    return store


@settings(max_examples=15)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.booleans())), st.integers(0, 8))
def test_any_restored_store_accounts_for_every_screening(tmp_path_factory, steps, backup_at):
    folder = tmp_path_factory.mktemp("journal")
    store, journal = new_store(SqliteStore(folder / "db")), JournalFile(folder / "journal")
    counted, withdrawn = set(), set()
    write_backup(store, folder / "backup")
    for step, (is_withdrawal, number, kept_at_once) in enumerate(steps):
        code = referral_code(screening(id=str(number)).key)
        if is_withdrawal:
            withdraw(store, code)
            withdrawn.add(code)
        elif code not in withdrawn:
            counted.add(count(store, number))
        if kept_at_once:
            keep(store, journal)
        if step == backup_at:
            write_backup(store, folder / "backup")
    keep(store, journal)
    assert not store.losses.all()

    store = restored(folder, journal)
    present = sum(cell.get("flagged", 0) for cell in outcomes_by_cell(store))
    assert store.losses.all().keys() <= counted - withdrawn
    assert present + store.losses.count() == len(counted - withdrawn)


def test_a_store_older_than_the_journal_reports_a_gap(store, tmp_path, monkeypatch):
    keep(store, journal := JournalFile(tmp_path / "journal"))
    write_backup(store, tmp_path / "backup")
    for number in range(3):
        count(store, number)
        keep(store, journal)
    trim_journal(store, journal)
    assert len(list(journal.read(0))) == 4
    later = store.clock.now() + timedelta(31)
    monkeypatch.setattr(store.clock, "now", lambda: later)
    trim_journal(store, journal)
    assert len(list(journal.read(0))) == 1
    named, gap = sorted(restored(tmp_path, journal).losses.all().values(), key=lambda x: x.at)
    assert (bool(named.referral_code), gap.referral_code) == (True, None)


def test_only_a_first_start_opens_an_empty_store(store, tmp_path):
    journal = JournalFile(tmp_path / "journal")
    store.bookmark.delete(ONLY)
    follow_journal(store, journal)
    store.bookmark.delete(ONLY)
    with pytest.raises(UnavailableError, match="empty"):
        follow_journal(store, journal)


def test_a_removed_webhook_stays_removed_unless_it_is_added_anew(store, tmp_path):
    keep(store, journal := JournalFile(tmp_path / "journal"))
    address = Address(url="http://127.0.0.1:9/hook")
    webhook = add_webhook(store, address)
    write_backup(store, tmp_path / "backup")
    remove_webhook(store, webhook.id)
    add_webhook(store, address)
    keep(store, journal)
    assert (store.webhooks.count(), restored(tmp_path, journal).webhooks.count()) == (1, 0)


def test_a_screening_without_a_place_is_lost_only_when_nothing_else_waits(store):
    now = store.clock.now()
    for key, minutes in ("a" * 32, 0), ("b" * 32, 5):
        store.pending.put(key, Pending(device="k", at=now - timedelta(minutes=minutes)))
    assert find_losses(store, set, backlog=True) == 0
    assert find_losses(store, set, backlog=False) == 1
    assert list(store.losses.all()) == [referral_code("b" * 32)]


def test_what_the_queue_kept_is_answered_as_kept(tmp_path, screener, monkeypatch):
    gateway = Gateway(tmp_path, screener)
    put = gateway.spool.put

    def put_as_the_store_fails(message):
        monkeypatch.setattr(gateway.store, "commit", Mock(side_effect=UnavailableError("full")))
        return put(message)

    monkeypatch.setattr(gateway.spool, "put", put_as_the_store_fails)
    assert [gateway.post().status_code for _ in range(2)] == [202, 503]
    assert len(gateway.queued()) == 1


def test_a_visitor_whose_delivery_is_unknown_gets_a_code(tmp_path, screener, monkeypatch):
    gateway = Gateway(tmp_path, screener)
    monkeypatch.setattr(submitter, "_OUTAGE_S", 0)
    monkeypatch.setattr(gateway.spool, "put", Mock(side_effect=UnconfirmedError("no reply")))
    visit = submitter.GatewaySubmitter(
        gateway.intake, gateway.store.devices.get("kiosk-1"), "browser"
    )
    code, confirmed = asyncio.run(visit.submit(screening(AUDIO).recordings, False))
    assert ([code], confirmed) == (list(map(referral_code, gateway.store.pending.all())), False)
