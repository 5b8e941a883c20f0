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
        from epivox.streams.queues.kafka import KafkaQueue
        from epivox.workers.background import repeat
        from epivox.workers.faust_app import run_worker
        from epivox.workers.retention import clear_topic
        from epivox.workers.upkeep import start_upkeep

    settings = load_settings(models=models, shadow_models=shadows, device=device)
    start_logging(settings.log_format)
    store = adapters.wait_for(lambda: adapters.cluster_store(settings))
    handle = start_scorer(settings, store, alone=False)
    topic = adapters.cluster_topic(settings)
    queue = adapters.wait_for(lambda: KafkaQueue(topic))
    adapters.wait_for(lambda: clear_topic(store, topic))

    def delete_scored() -> None:
        if store.take_turn("clear", 10):
            queue.tick()
            clear_topic(store, topic)

    repeat(delete_scored, pause_s=10)
    start_upkeep(store, adapters.archive(settings), settings.false_watches_per_year)
    print(f"Worker: reading {topic.name}", flush=True)
    run_worker(topic, handle, settings.heartbeat_file)
