"""Making a scorer. Run as a module, this is one of `serve`'s scoring processes."""

from collections.abc import Callable

from epivox.cli import adapters
from epivox.cli.logs import start_logging
from epivox.cli.settings import Settings
from epivox.process_pool import ProcessPool, answer_parent
from epivox.store import Store

_NEEDED = {"data", "models", "shadow_models", "device", "keep_audio_days", "log_format"}


def start_scorer(settings: Settings, store: Store) -> Callable[[bytes], None]:
    """Load and publish the models, and return the handler of messages."""
    from epivox.workers.scoring import Scorer

    both = adapters.screeners(
        settings.model_copy(update={"models": settings.models + settings.shadow_models})
    )
    count = len(settings.models)
    scorer = Scorer(store, both[:count], both[count:], adapters.archive(settings))
    adapters.wait_for(scorer.publish_models)
    return scorer.handle


def scoring_children(settings: Settings, count: int) -> ProcessPool:
    return ProcessPool(__name__, count, settings.model_dump(mode="json", include=_NEEDED))


def _prepare(fields: dict[str, object]) -> Callable[[bytes], None]:
    settings = Settings.model_validate(fields)
    start_logging(settings.log_format)
    return start_scorer(settings, adapters.wait_for(lambda: adapters.sqlite_store(settings)))


if __name__ == "__main__":
    answer_parent(_prepare)
