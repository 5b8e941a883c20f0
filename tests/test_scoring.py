from unittest.mock import Mock

import pytest

from epivox.errors import UnavailableError
from epivox.workers.scoring import Scorer
from epivox.workers.screeners import OwnModel, Screeners
from tests.support.builders import hiss, outcomes_by_cell, screening, wav

VISIT = screening(wav(hiss(1)))


def scorer(store, screener):
    return Scorer(store, Screeners(store, [OwnModel(screener)]), sleep=lambda _: None)


def failing(screener, *errors):
    """A screener that raises these first."""
    verdict = screener.description.verdict(0.99)
    return Mock(description=screener.description, screen=Mock(side_effect=[*errors, verdict]))


def test_a_channel_without_validation_gets_a_caution(store, screener):
    tables = [
        one.model_copy(update={"channel": "upload"}) for one in screener.description.validation
    ]
    for channel, cautioned in ("upload", False), ("kiosk", True):
        flagging = failing(screener)
        flagging.description = screener.description.model_copy(update={"validation": tables})
        visit = screening(wav(hiss(1)), id=channel, channel=channel)
        scorer(store, flagging).handle(visit.pack())
        caution = store.results.get(visit.key).entries[0].verdict.caution
        assert ("channel kiosk" in (caution or "")) == cautioned


def test_an_outage_of_any_length_uses_no_attempts(store, screener):
    commit, outage = store.commit, iter(range(20))

    def flaky(change):
        if change.markers and next(outage, None) is not None:
            raise UnavailableError("down")
        return commit(change)

    store.commit = flaky
    scorer(store, screener).handle(VISIT.pack())
    assert outcomes_by_cell(store) == [{"unusable": 1}]
    assert not store.attempts.all()


def test_a_lost_reply_counts_once(store, screener):
    commit = store.commit

    def unanswered(change):
        done = commit(change)
        if change.markers:
            raise UnavailableError("no reply")
        return done

    store.commit = unanswered
    scorer(store, screener).handle(VISIT.pack())
    assert outcomes_by_cell(store) == [{"unusable": 1}]


def test_two_failures_lose_nothing(store, screener):
    scorer(store, failing(screener, MemoryError, MemoryError)).handle(VISIT.pack())
    assert outcomes_by_cell(store)[0]["flagged"] == 1


def test_a_message_that_kills_three_workers_is_rejected(store, screener):
    deadly = failing(screener, *[SystemExit] * 9)
    for _ in range(3):
        with pytest.raises(SystemExit):
            scorer(store, deadly).handle(VISIT.pack())
    scorer(store, deadly).handle(VISIT.pack())
    assert "3 times" in store.results.get(VISIT.key).rejected
    assert [one.device for one in store.rejections.all().values()] == ["kiosk-1"]
    assert not outcomes_by_cell(store)


def test_a_task_that_no_model_takes_is_rejected(store, screener):
    scorer(store, screener).handle(screening(wav(hiss(1)), task="vowel").pack())
    assert "no model here takes vowel" in store.results.get(VISIT.key).rejected
