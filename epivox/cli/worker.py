from typing import Annotated

import typer

from epivox.cli.options import Device, Models, needs_extra

Shadows = Annotated[
    list[str] | None,
    typer.Option(
        "--shadow",
        help="A model on trial: counted, but it answers nobody and raises no alert.",
        metavar="NAME_OR_DIR",
    ),
]


def worker(models: Models = None, shadows: Shadows = None, device: Device = None) -> None:
    """Score screenings from Kafka and count them in Redis. Run one per core."""
    with needs_extra("cluster"):
        from epivox.cli import adapters
        from epivox.cli.logs import start_logging
        from epivox.cli.scorer import start_scorer
        from epivox.cli.settings import load_settings
        from epivox.workers.faust_app import make_worker
        from epivox.workers.kafka_upkeep import start_kafka_upkeep
        from epivox.workers.retention import account_for_topic
        from epivox.workers.upkeep import start_upkeep
        from epivox.workers.watchdog import Watchdog

    settings = load_settings(models=models, shadow_models=shadows, device=device)
    start_logging(settings.log_format)
    store, queue, journal = adapters.join_cluster(settings)
    handle = start_scorer(settings, store, alone=False)
    watchdog = Watchdog(queue, adapters.wait_for(lambda: account_for_topic(store, queue)))
    consumer = make_worker(queue, handle, watchdog, settings.heartbeat_file)
    start_kafka_upkeep(store, queue, journal, watchdog, consumer.start_afresh)
    start_upkeep(store, adapters.archive(settings), settings.false_watches_per_year)
    print(f"Worker: reading {queue.topic.name}", flush=True)
    consumer.execute_from_commandline()
