"""This module makes a scorer. Run by itself, it is one of `serve`'s scoring processes."""

from collections.abc import Callable

from epivox.cli import adapters
from epivox.cli.logs import start_logging
from epivox.cli.settings import Settings
from epivox.process_pool import ProcessPool, answer_parent
from epivox.store import Store

_NEEDED = {"data", "models", "shadow_models", "device", "keep_audio_days", "log_format"}


def start_scorer(settings: Settings, store: Store, *, alone: bool) -> Callable[[bytes], None]:
    """Load and announce the models, and return the handler of messages."""
    from epivox.model.transport import read_files
    from epivox.workers.scoring import Scorer
    from epivox.workers.screeners import OwnModel, Screeners

    names = settings.models + settings.shadow_models
    loaded = adapters.screeners(settings.model_copy(update={"models": names}))
    own = [
        OwnModel(screener, name in settings.shadow_models, read_files(name))
        for name, screener in zip(names, loaded, strict=True)
    ]
    screeners = Screeners(store, own, settings.device, alone=alone)
    adapters.wait_for(screeners.announce)
    return Scorer(store, screeners, adapters.archive(settings)).handle


def scoring_processes(settings: Settings, count: int) -> ProcessPool:
    return ProcessPool(__name__, count, settings.model_dump(mode="json", include=_NEEDED))


def _prepare(fields: dict[str, object]) -> Callable[[bytes], None]:
    settings = Settings.model_validate(fields)
    start_logging(settings.log_format)
    store = adapters.wait_for(lambda: adapters.sqlite_store(settings))
    return start_scorer(settings, store, alone=True)


if __name__ == "__main__":
    answer_parent(_prepare)
