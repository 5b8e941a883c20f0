from contextlib import suppress
from datetime import UTC, datetime

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from epivox.errors import InputError
from epivox.messages import Screening, referral_code, screening_key
from tests.support.builders import screening

FIELDS = msgpack.unpackb(screening(b"a voice").pack())
anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats()
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@given(st.binary(), st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=64))
def test_a_screening_survives_the_wire(audio, device):
    sent = screening(audio, device=device)
    assert Screening.unpack(sent.pack()) == sent


def test_version_1_stays_readable():
    message = (
        b"\x88\xa7version\x01\xa2id\xa17\xa6device\xa1d\xa6region\xa506001\xa7channel\xa5kiosk"
        b"\xabrecorded_at\xb92026-03-01T09:00:00+01:00\xa7consent\xc3"
        b"\xaarecordings\x91\x82\xa4task\xa5vowel\xa5audio\xc4\x02hi"
    )
    time = datetime(2026, 3, 1, 8, tzinfo=UTC)
    expected = screening(b"hi", "vowel", id="7", device="d", region="06001", recorded_at=time)
    assert Screening.unpack(message) == expected


def test_the_documented_referral_code():
    assert referral_code(screening_key("kiosk-1", "visit-1")) == "42QM-UKEH-N6DW"


@given(
    st.binary()
    | st.builds(
        lambda k, v: msgpack.packb(FIELDS | {k: v}), st.sampled_from(sorted(FIELDS)), anything
    )
)
def test_any_message_is_a_screening_or_an_input_error(message):
    with suppress(InputError):
        assert Screening.unpack(message).consent is True


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "version 1 or 2"),
        ({"consent": False}, "consent"),
        ({"id": "a/b"}, "id"),
        ({"region": "<b>"}, "region"),
        ({"recorded_at": "2026-03-01T09:00:00"}, "timezone"),
        ({"recordings": []}, "recordings"),
        ({"recordings": [{"task": "speech", "audio": "a voice"}]}, "audio"),
    ],
)
def test_a_refusal_names_the_field_and_shows_no_audio(change, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Screening.unpack(msgpack.packb(FIELDS | change))
    assert "a voice" not in str(refusal.value)
