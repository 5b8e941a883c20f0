"""A person can have their screening erased, by its referral code."""

from typing import Literal

from epivox.errors import InputError
from epivox.messages import Screening, read_referral_code, referral_code
from epivox.store import Change, Store
from epivox.store.records import Entry, Result, Withdrawal
from epivox.surveillance.ageing import first_hourly_day
from epivox.surveillance.events import change_to_note
from epivox.surveillance.lab import change_to_forget_results
from epivox.surveillance.quarantine import settle_held
from epivox.surveillance.regions import lineage, region_named, today_in
from epivox.surveillance.repeats import change_to_release
from epivox.surveillance.results import REFERRAL_CODE, change_to_count_result, find_by_referral_code

WITHDRAWN = Result(rejected="the person withdrew it")


def withdraw(store: Store, typed_code: str, region: str | None = None) -> bool:
    """Erase a screening, and return whether it was found, within `region` if one is given.

    One that comes later is erased then. This side writes the request and then looks for the
    result, and a worker does the reverse, so one of them sees both.
    """
    code = read_referral_code(typed_code)
    if not REFERRAL_CODE.fullmatch(code):
        raise InputError("a referral code has 12 letters and digits, such as 42QM-UKEH-N6DW")

    def add(old: Withdrawal | None) -> tuple[Withdrawal, Change]:
        also = change_to_note(store, "withdrawn", code, region=region)
        also += store.losses.change_to_delete(code)
        return Withdrawal(regions=(old.regions if old else frozenset()) | {region}), also

    store.withdrawals.update(code, add)
    if not (found := find_by_referral_code(store, code)):
        return False
    key, result = found
    if _is_out_of_reach(store, result, region):
        return False
    take_back(store, key)
    return True


def withdraw_and_explain(
    store: Store, typed_code: str, region: str | None
) -> Literal["erased", "not_found", "elsewhere"]:
    """Withdraw, and tell a screening that is unknown from one that `region` does not reach."""
    if withdraw(store, typed_code, region):
        return "erased"
    found = find_by_referral_code(store, read_referral_code(typed_code))
    return "elsewhere" if found and _is_out_of_reach(store, found[1], region) else "not_found"


def _is_out_of_reach(store: Store, result: Result, region: str | None) -> bool:
    if not result.entries:
        return False
    return region not in (None, *lineage(store, result.entries[0].cell.region))


def is_withdrawn(store: Store, screening: Screening) -> bool:
    if (request := store.withdrawals.get(referral_code(screening.key))) is None:
        return False
    region = region_named(store, screening.region)
    return bool(request.regions & {None, *lineage(store, region.code)})


def take_back(store: Store, key: str) -> None:
    """Erase a result and its counts. Its marker stays, so sending it again changes nothing."""

    def erase(result: Result | None) -> tuple[Result, Change]:
        if not (result and result.counted):
            return WITHDRAWN, Change()
        today = today_in(store, result.counted[0].cell.region)

        def correction(entry: Entry) -> Entry:
            """It arrives today, like an exclusion: `as_of` stays true, and viewers get a batch."""
            hour = entry.cell.hour if entry.cell.day >= str(first_hourly_day(today)) else ""
            cell = entry.cell._replace(arrived=str(today), hour=hour)
            return entry.model_copy(update={"cell": cell})

        update = {"entries": list(map(correction, result.counted)), "shadow": []}
        counts = change_to_count_result(store, result.model_copy(update=update)).negated()
        forgotten = change_to_forget_results(store, key, result)
        return WITHDRAWN, counts + forgotten + change_to_release(store, key, result)

    settle_held(store, key, None)
    store.results.update(key, erase)
