"""This module runs as the child process that reads the microphone through PortAudio.

PortAudio raises nothing when a device goes away, blocks in `close` when the sound server freezes,
and lists devices only at its start. Killing this process and starting another mends all three.

It writes MessagePack to standard output: a map of facts, and then mono 16-bit samples. A new map
follows each overflow. A string is the cause of a failure.
"""

import audioop
import os
import sys
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

import msgpack

STALLED_S = 2
_BLOCK_S = 0.05


def open_stream(portaudio: Any, device: str, callback: Callable[..., None]) -> tuple[Any, str]:
    """Open an input stream, and return it with the device's name.

    The device's own rate is tried first, up to 48 kHz, because some devices take no other and ALSA
    resamples badly.
    """
    info = portaudio.query_devices(int(device) if device.isdigit() else device or None, "input")
    own_hz = int(info["default_samplerate"])
    for rate_hz in dict.fromkeys([min(own_hz, 48000), own_hz, 48000, 16000]):
        for channels in 1, 2:
            try:
                stream = portaudio.RawInputStream(
                    rate_hz,
                    round(rate_hz * _BLOCK_S),
                    info["index"],
                    channels,
                    "int16",
                    callback=callback,
                )
            except portaudio.PortAudioError as error:
                refusal = error
            else:
                return stream, info["name"]
    raise refusal


def capture(portaudio: Any, device: str, write: Callable[[object], None]) -> None:
    """Pass the microphone's facts and samples to `write`, and return when the sound stops."""
    blocks: SimpleQueue[tuple[bytes, bool]] = SimpleQueue()

    def enqueue(data: bytes, _frames: int, _time: object, status: Any) -> None:
        blocks.put((bytes(data), status.input_overflow))  # an exception here would end the stream

    try:
        stream, name = open_stream(portaudio, device, enqueue)
        stream.start()
    except (portaudio.PortAudioError, ValueError) as error:
        return write(str(error).replace("Error querying device -1", "there is no input device"))
    facts: dict[str, Any] = {"microphone": name, "rate_hz": int(stream.samplerate), "overflows": 0}
    write(facts)
    while True:
        try:
            pcm, overflowed = blocks.get(timeout=2 * STALLED_S)
        except Empty:
            return None
        if overflowed:
            facts = facts | {"overflows": facts["overflows"] + 1}
            write(facts)
        write(pcm if stream.channels == 1 else audioop.tomono(pcm, 2, 0.5, 0.5))


def _main(device: str) -> NoReturn:
    def write(message: object) -> None:
        sys.stdout.buffer.write(msgpack.packb(message))
        sys.stdout.flush()

    try:
        import sounddevice

        capture(sounddevice, device, write)
    except OSError as error:
        write(f"{error}; on Debian, install libportaudio2")
    finally:
        os._exit(0)  # skips PortAudio's clean-up, which may block


if __name__ == "__main__":
    _main(sys.argv[1])
