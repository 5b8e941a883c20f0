import logging
from typing import TYPE_CHECKING

from epivox.cli.options import Host, Port, needs_extra

if TYPE_CHECKING:
    from pathlib import Path

    from fastapi import APIRouter

    from epivox.cli.settings import Settings
    from epivox.store import Store
    from epivox.streams.queues import Queue
    from epivox.streams.telephony.prompt_audio import PromptAudio
    from epivox.streams.visit.prompts import Prompts

log = logging.getLogger(__name__)

_BROWSER = "browser"


def gateway(host: Host = None, port: Port = None) -> None:
    """Take uploads, browsers and calls into Kafka, on port 8400."""
    with needs_extra("cluster"):
        from epivox.cli import adapters
        from epivox.cli.listener import Listener
        from epivox.cli.logs import start_logging
        from epivox.cli.settings import load_settings
        from epivox.web import create_app

    settings = load_settings(host=host, port=port)
    start_logging(settings.log_format)
    store, queue, _ = adapters.join_cluster(settings)
    listener = Listener(settings, 8400)
    print(f"Gateway: {listener.url}", flush=True)
    listener.serve(create_app(*ways_in(settings, store, queue)))


def ways_in(settings: "Settings", store: "Store", queue: "Queue") -> list["APIRouter"]:
    """Return the gateway's routes, for a cluster and a single machine alike."""
    from epivox.cli.listener import listen
    from epivox.streams.gateway.browser import browser_routes
    from epivox.streams.gateway.intake import Intake
    from epivox.streams.gateway.routes import gateway_routes
    from epivox.streams.telephony.asterisk import asterisk_routes
    from epivox.streams.telephony.call_router import CallRouter
    from epivox.streams.telephony.plain import plain_routes
    from epivox.streams.telephony.twilio import twilio_routes
    from epivox.streams.visit.prompts import read_languages
    from epivox.streams.visit.questions import QUESTIONS
    from epivox.web.monitoring import monitoring_routes

    languages = read_languages(settings.prompts, settings.languages)
    has_telephones = bool(settings.twilio_auth_token or settings.audiosocket_port)
    audio = _recorded_languages(languages, has_telephones)
    intake = Intake(
        store,
        queue,
        list(languages.values()),
        questions=[name for name in QUESTIONS if getattr(settings, f"ask_{name}")],
        patience_s=settings.patience_s,
        trials=settings.trials,
        individual_results=settings.individual_results,
        ask_to_keep=settings.keep_audio_days > 0,
        max_calls=settings.max_calls,
        writes_per_minute=settings.writes_per_minute,
    )
    call_router = CallRouter(intake, audio, settings.dialled_regions, settings.keypad_regions)
    files = {language: one.files for language, one in audio.items()}
    routers = [gateway_routes(intake), browser_routes(intake, files), plain_routes(call_router)]
    routers.append(monitoring_routes(store, queue))
    if settings.twilio_auth_token and settings.public_url:
        secret = settings.twilio_auth_token.get_secret_value()
        routers.append(twilio_routes(call_router, settings.public_url, secret))
    if port := settings.audiosocket_port:
        listener = listen(settings.audiosocket_host, port, "audiosocket_port")
        routers.append(asterisk_routes(call_router, listener))
    return routers


def _recorded_languages(
    languages: "dict[Path, Prompts]", has_telephones: bool
) -> "dict[str, PromptAudio]":
    """Return the languages whose recordings match their texts. A telephone line needs one."""
    from epivox.errors import InputError
    from epivox.streams.telephony.prompt_audio import PromptAudio
    from epivox.streams.visit.prompt_files import NotRecordedError

    audio, errors = {}, []
    for folder, prompts in languages.items():
        if not prompts.checked:
            log.warning("the texts in %s have not been checked by a speaker", prompts.language)
        try:
            audio[prompts.language] = PromptAudio(folder)
        except InputError as error:
            errors.append(error)
            if has_telephones or not isinstance(error, NotRecordedError):
                log.warning("telephones do not offer %s: %s", prompts.language, error)
    if has_telephones:
        if not audio:
            raise errors[0]
        for one in audio.values():
            one.at(8000)  # a damaged recording should stop the start, not a call
    return audio


def kiosk_link(store: "Store", url: str) -> str:
    """Return a link that makes one browser a single machine's kiosk."""
    from epivox.store.records import Device, Grant
    from epivox.surveillance.access import issue_sign_in_code
    from epivox.surveillance.devices import register_device

    if store.devices.get(_BROWSER) is None:
        register_device(store, Device(name=_BROWSER, region="local", channel="browser"), None)
    return f"{url}/kiosk#code={issue_sign_in_code(store, Grant(name=_BROWSER, role='device'))}"
