"""A worker scores with the models in service. It fetches from the store any that it lacks."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from epivox.errors import InputError, UnavailableError
from epivox.messages import Screening, require_accepted_task
from epivox.model import Screener
from epivox.model.folder import shipped_names
from epivox.model.loading import load_screener
from epivox.model.transport import load_from_files
from epivox.store import Store
from epivox.store.records import CatalogueEntry, ModelFiles, Version
from epivox.surveillance import models

log = logging.getLogger(__name__)


class OwnModel(NamedTuple):
    """The worker was started with this model."""

    screener: Screener
    shadow: bool = False
    files: Mapping[str, bytes] = {}

    @property
    def entry(self) -> CatalogueEntry:
        return CatalogueEntry(description=self.screener.description, shadow=self.shadow)


class Screeners:
    def __init__(
        self,
        store: Store,
        own: Sequence[OwnModel],
        accelerator: str = "cpu",
        *,
        alone: bool = False,
    ) -> None:
        """A worker that is `alone` on its store states which models are in service."""
        for model in own:
            models.require_countable(model.screener.description)
        self._store, self._own, self._accelerator, self._alone = store, own, accelerator, alone
        self._loaded = {model.entry.version: model.screener for model in own}

    def announce(self) -> None:
        """Enter this worker's models in the catalogue, and log where the catalogue differs."""
        named = {model.entry.version: model.entry for model in self._own}
        for model in self._own:  # first, so that no model is in service without its files
            key, files = "/".join(model.entry.version), ModelFiles(files=dict(model.files))
            if self._store.model_files.get(key) != files:
                self._store.model_files.put(key, files)
        announce = models.state_service if self._alone else models.offer_models
        announce(self._store, list(named.values()))
        for entry in models.read_catalogue(self._store).models:
            mine = named.get(entry.version)
            if entry.state != (mine.state if mine else "retired"):
                hint = "whatever this process was started with; see epivox model --help"
                log.warning("the model %s %s is %s, %s", *entry.version, entry.state, hint)

    def for_screening(self, screening: Screening) -> list[tuple[Screener, bool]]:
        """Return the screeners that score it, each with whether it is in shadow.

        Raise `InputError` if no model takes it, and `UnavailableError` if one in
        service does not load.
        """
        catalogue = models.read_catalogue(self._store)
        if catalogue.stated is None:  # the store is new, or a backup has been restored into it
            self.announce()
            catalogue = models.read_catalogue(self._store)
        if not (entries := models.models_to_score(catalogue, screening)):
            require_accepted_task(models.live_models(catalogue), screening.tasks, screening.answers)
        return [(self._screener(entry), entry.shadow) for entry in entries]

    def _screener(self, entry: CatalogueEntry) -> Screener:
        if entry.version not in self._loaded:
            try:
                self._loaded[entry.version] = self._load(entry.version)
            except (InputError, ImportError, OSError) as error:
                # Nobody will bring a retired model, so waiting for it would hold up the queue.
                model = " ".join((entry.state, "model", *entry.version))
                fact = f"the {model} does not load here: {error}"
                if entry.retired_at:
                    raise InputError(fact) from error
                remedy = "start a worker with its folder, or run epivox model retire"
                raise UnavailableError(fact, remedy) from error
        return self._loaded[entry.version]

    def _load(self, version: Version) -> Screener:
        if stored := self._store.model_files.get("/".join(version)):
            return load_from_files(stored.files, self._accelerator)
        # An upgraded store lacks the files of its earlier models, but they may be shipped ones.
        name, wanted = version
        shipped = load_screener(name, self._accelerator) if name in shipped_names() else None
        if not shipped or shipped.description.version != wanted:
            raise InputError("the store lacks its files")
        return shipped
