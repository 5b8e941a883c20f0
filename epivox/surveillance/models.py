"""The catalogue lists every model version that has run here, and states which are in service.

Gateways ask for what the models in service need, and every worker scores with all of them,
whichever ones it was started with. `docs/dashboard.md` gives the rules by which the set changes.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime, timedelta

from epivox.errors import InputError
from epivox.messages import ModelDescription, Screening
from epivox.store import Change, Store
from epivox.store.base import ONLY
from epivox.store.cell_key import FIRST_BIN, FIRST_CLASS, WIDTH
from epivox.store.records import Catalogue, CatalogueEntry, Version

_CLOCK_SLACK = timedelta(minutes=5)


def read_catalogue(store: Store) -> Catalogue:
    """Return the catalogue, with the live models first, then those in shadow, then the retired.

    Within each of these, the models that hear a voice come first.
    """
    return store.catalogue.get(ONLY) or Catalogue()


def live_models(catalogue: Catalogue) -> list[ModelDescription]:
    """Return the models that answer people."""
    return [one.description for one in catalogue.models if one.state == "live"]


def models_to_score(catalogue: Catalogue, screening: Screening) -> list[CatalogueEntry]:
    """Return the models in service that take one of a screening's tasks, or its answers.

    If none of them would answer, a model that was retired while the screening waited still does.
    """
    able = [e for e in catalogue.models if e.description.takes(screening.tasks, screening.answers)]
    serving = [one for one in able if not one.retired_at]
    if any(one.state == "live" for one in serving):
        return serving
    came = screening.accepted_at or screening.recorded_at
    late = [e for e in able if not e.shadow and e.retired_at and came < e.retired_at + _CLOCK_SLACK]
    return late and [late[0], *serving]


def state_service(store: Store, named: Sequence[CatalogueEntry]) -> None:
    """Put exactly these models in service, as a single machine does when it starts.

    The same statement as last time changes nothing, so a restart does not undo `promote`.
    """
    _revise(store, lambda catalogue: _stated(catalogue, named), named)


def offer_models(store: Store, named: Sequence[CatalogueEntry]) -> None:
    """Add the models of one of a cluster's workers. Only the first worker states the whole set.

    A worker may start with outdated options, so it never moves a model into shadow, and never
    brings back one that was retired or replaced.
    """

    def offer(catalogue: Catalogue) -> Catalogue:
        if catalogue.stated is None:
            return _stated(catalogue, named)
        known = {one.version: one for one in catalogue.models}
        entering = [one for one in named if _is_step_forward(known.get(one.version), one)]
        return _entered(catalogue, entering, beside={one.version for one in named})

    _revise(store, offer, named)


def promote(store: Store, name: str, version: str | None) -> CatalogueEntry:
    """Let a model in shadow, or a retired one, answer in place of its other versions."""
    models = read_catalogue(store).models
    waiting = [one for one in models if one.state != "live"]
    on_trial = [one for one in waiting if one.description.name == name and not one.retired_at]
    entry = _choose(
        waiting if version else on_trial or waiting, name, version, "in shadow or retired"
    )
    if store.model_files.get("/".join(entry.version)) is None:
        raise InputError(f"the store lacks the files of {name}: start a worker with its folder")
    promoted = CatalogueEntry(description=entry.description)
    _revise(store, lambda catalogue: _entered(catalogue, [promoted], beside=()))
    return promoted


def retire(store: Store, name: str, version: str | None) -> CatalogueEntry:
    """Take a model out of service. Its figures stay."""
    serving = [one for one in read_catalogue(store).models if not one.retired_at]
    entry = _choose(serving, name, version, "in service")

    def without(catalogue: Catalogue) -> Catalogue:
        models = [_retired(e, True) if e.version == entry.version else e for e in catalogue.models]
        if not any(one.state == "live" for one in models):
            raise InputError(f"{name} is the only model that answers: promote another one first")
        return catalogue.model_copy(update={"models": models})

    _revise(store, without)
    return entry


def require_countable(model: ModelDescription) -> None:
    classes, bins = FIRST_BIN - FIRST_CLASS, WIDTH - FIRST_BIN
    if len(model.classes) > classes or len(model.bin_edges) >= bins:
        raise InputError(f"{model.name} has more than {classes} classes or {bins} score bins")


def _revise(
    store: Store, revise: Callable[[Catalogue], Catalogue], loaded: Sequence[CatalogueEntry] = ()
) -> None:
    """Revise the catalogue. A model that was just loaded may have an edited description."""
    edits = {one.version: {"description": one.description} for one in loaded}

    def in_order(old: Catalogue | None) -> tuple[Catalogue, Change]:
        new = revise(old or Catalogue())
        models = [one.model_copy(update=edits.get(one.version)) for one in new.models]
        models.sort(key=lambda e: (bool(e.retired_at), e.shadow, e.description.is_symptoms_only))
        return new.model_copy(update={"models": models}), Change()

    store.catalogue.update(ONLY, in_order)


def _stated(catalogue: Catalogue, named: Sequence[CatalogueEntry]) -> Catalogue:
    statement = [(one.version, one.shadow) for one in named]
    if statement == catalogue.stated:
        return catalogue
    versions = {one.version for one in named}
    models = _entered(catalogue, named, beside=versions).models
    models = [one if one.version in versions else _retired(one, False) for one in models]
    return Catalogue(models=models, stated=statement)


def _entered(
    catalogue: Catalogue, entering: Sequence[CatalogueEntry], beside: Collection[Version]
) -> Catalogue:
    """Put models first. One that answers replaces its other versions, but for those `beside`."""
    versions = {one.version for one in entering}
    names = {one.description.name for one in entering if one.state == "live"}

    def is_replaced(one: CatalogueEntry) -> bool:
        return one.state == "live" and one.description.name in names and one.version not in beside

    others = (one for one in catalogue.models if one.version not in versions)
    models = [*entering, *(_retired(one, True) if is_replaced(one) else one for one in others)]
    return catalogue.model_copy(update={"models": models})


def _is_step_forward(known: CatalogueEntry | None, offered: CatalogueEntry) -> bool:
    if known is None:
        return True
    return not known.stays_retired if known.retired_at else known.shadow and not offered.shadow


def _retired(entry: CatalogueEntry, stays: bool) -> CatalogueEntry:
    update = {"retired_at": datetime.now(UTC), "stays_retired": stays}
    return entry if entry.retired_at else entry.model_copy(update=update)


def _choose(
    entries: Sequence[CatalogueEntry], name: str, version: str | None, state: str
) -> CatalogueEntry:
    fitting = [
        one for one in entries if one.version[0] == name and version in (None, one.version[1])
    ]
    if not fitting:
        wanted = f"{name} {version}" if version else name
        raise InputError(f"no model {wanted} is {state}; `epivox model list` shows them all")
    if len(fitting) > 1:
        versions = " or ".join(one.version[1] for one in fitting)
        raise InputError(f"several versions of {name} are {state}: give --version {versions}")
    return fitting[0]
