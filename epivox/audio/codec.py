"""This module decodes files to samples, and encodes samples as files."""

import io
import struct
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path, PurePath
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from epivox.audio import PIECE, RATE_HZ, Floats, Pcm
from epivox.errors import InputError

MAX_CHANNELS = 8
MAX_FILE_SECONDS = 4 * 3600
_BLOCK = 4 * RATE_HZ
_WAV_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")

# Without these lists, an uploaded playlist makes FFmpeg open the files and addresses it names.
_CONTAINERS = "wav,w64,au,aiff,caf,flac,ogg,mp3,aac,mov,matroska,amr,asf"
_HEADERLESS = {
    ".ul": ("mulaw", 8000),
    ".ulaw": ("mulaw", 8000),
    ".pcm": ("mulaw", 8000),  # as Asterisk uses it
    ".al": ("alaw", 8000),
    ".alaw": ("alaw", 8000),
    ".sln": ("s16le", 8000),
    ".sln16": ("s16le", 16000),
    ".gsm": ("gsm", 8000),
    ".g722": ("g722", 16000),
}


def decode(data: bytes, *, name: str = "", max_seconds: float) -> Pcm:
    """Return the loudest channel of a file. A cut-off file gives what it holds.

    `name` is never opened: its extension identifies the telephone formats that have no header.
    Raises `InputError` with the cause, and stops decoding at `max_seconds`.
    """
    size = len(data) - _WAV_HEADER.size
    if 0 < size <= 2 * RATE_HZ * max_seconds and data.startswith(_wav_header(size // 2 * 2)):
        # This is the WAV that a gateway writes, whose samples need no decoding.
        return np.frombuffer(data, np.int16, size // 2, _WAV_HEADER.size)
    return _join(_pieces(io.BytesIO(data), name, max_seconds))


def read_audio(path: Path) -> Pcm:
    """Decode a local file. An `InputError` names it."""
    return _join(stream_audio(path))


def stream_audio(path: Path) -> Iterator[Pcm]:
    """Decode a local file about a minute at a time. An `InputError` names the file."""
    try:
        with path.open("rb") as file:
            yield from _pieces(file, path.name, MAX_FILE_SECONDS)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def decode_all(files: Iterable[tuple[str, bytes]], *, max_seconds: float) -> list[Pcm]:
    """Decode (name, content) pairs under one limit on their total length."""
    recordings: list[Pcm] = []
    for name, data in files:
        recordings.append(decode(data, name=name, max_seconds=max_seconds))
        if sum(map(len, recordings)) > max_seconds * RATE_HZ:
            raise InputError(f"the recordings together are longer than {max_seconds:g} s")
    return recordings


def encode_wav(pcm: Pcm) -> bytes:
    """Return a file that `decode` turns back into exactly these samples."""
    return _wav_header(pcm.nbytes) + pcm.data


def encode_flac(pcm: Pcm) -> bytes:
    """Return a lossless file of half a WAV's size.

    To write and read it costs a third as much as to score it.
    """
    file = io.BytesIO()
    with av.open(file, "w", format="flac") as container:
        options = {"frame_size": "4096"}  # the reference encoder's; smaller frames are slow to read
        stream = container.add_stream("flac", rate=RATE_HZ, layout="mono", options=options)
        frame = av.AudioFrame.from_ndarray(pcm[np.newaxis], format="s16", layout="mono")
        frame.sample_rate = RATE_HZ
        container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def _wav_header(size: int) -> bytes:
    mono_16_bit = 16, 1, 1, RATE_HZ, 2 * RATE_HZ, 2, 16
    return _WAV_HEADER.pack(b"RIFF", 36 + size, b"WAVEfmt ", *mono_16_bit, b"data", size)


def _join(pieces: Iterable[Pcm]) -> Pcm:
    joined = bytearray()  # grows in place, where concatenating would hold everything twice
    for piece in pieces:
        joined += piece.data
    return np.frombuffer(joined, np.int16)


def _pieces(file: BinaryIO, name: str, max_seconds: float) -> Iterator[Pcm]:
    blocks: list[Floats] = []
    length = 0
    try:
        with _open(file, name) as container:
            for block in _blocks(container):
                if len(blocks) == PIECE // _BLOCK:
                    yield _loudest_channel(blocks)
                    blocks = []
                blocks.append(block)
                length += len(block)
                if length > max_seconds * RATE_HZ:
                    raise InputError(f"the audio is longer than {max_seconds:g} s")
    except av.FFmpegError as error:
        raise InputError("the file is not audio in a supported format, or is damaged") from error
    if not length:
        raise InputError("the file holds no samples")
    yield _loudest_channel(blocks)


def _open(file: BinaryIO, name: str) -> InputContainer:
    head, size = file.read(8), file.seek(0, io.SEEK_END)
    file.seek(0)
    if not size:
        raise InputError("the file is empty")
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    options |= {"max_size": "32768", "max_probe_packets": "1"}  # or a WAV takes five times as long
    demuxer = None
    if headerless := _HEADERLESS.get(PurePath(name).suffix.lower()):
        demuxer, rate_hz = headerless
        options |= {"format_whitelist": demuxer, "sample_rate": str(rate_hz)}
    elif head.startswith(b"RIFF") and int.from_bytes(head[4:], "little") + 8 < size:
        options["ignore_length"] = "1"  # the recorder stopped before it updated the header
    return av.open(file, "r", format=demuxer, container_options=options, metadata_errors="ignore")


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    if not container.streams.audio:
        raise InputError("the file has no audio track")
    last = None
    for packet in container.demux(container.streams.audio[0]):
        try:
            for last in packet.decode():
                yield last
        except av.FFmpegError:
            if last is not None:  # AMR's pause frames and damaged packets: silence keeps the time
                silence = av.AudioFrame(last.format.name, last.layout.name, last.samples)
                silence.sample_rate = last.sample_rate
                for plane in silence.planes:
                    plane.update(bytes(plane.buffer_size))
                yield silence


def _blocks(container: InputContainer) -> Iterator[Floats]:
    """Yield arrays of samples by channels, at `RATE_HZ`. A stream may change its form midway."""
    for (_, _, channels), frames in groupby(
        _frames(container), lambda f: (f.sample_rate, f.format.name, f.layout.nb_channels)
    ):
        if channels > MAX_CHANNELS:
            raise InputError(f"the audio has more than {MAX_CHANNELS} channels")
        resampler = av.AudioResampler("flt", rate=RATE_HZ, frame_size=_BLOCK, threads=1)
        for frame in chain(_joined(frames), [None]):
            for block in resampler.resample(frame):
                samples = np.asarray(block.to_ndarray(), np.float32).reshape(-1, channels)
                finite = np.isfinite(samples)
                yield samples if finite.all() else np.where(finite, samples, 0)


def _joined(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Join short frames, since a call to the resampler costs more than 20 ms of samples do."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # the queue would refuse a gap
        queue.write(frame)
        if queue.samples >= _BLOCK // 4:
            yield from filter(None, [queue.read()])
    yield from filter(None, [queue.read()])


def _loudest_channel(blocks: list[Floats]) -> Pcm:
    """Return the loudest channel of blocks that are samples by channels.

    Mixing the channels instead would turn inverted stereo into silence.
    """
    energy = np.zeros(MAX_CHANNELS)
    if any(block.shape[1] > 1 for block in blocks):
        for block in blocks:
            energy[: block.shape[1]] += np.square(block, dtype=np.float64).sum(axis=0)
    mono = [block[:, energy[: block.shape[1]].argmax()] for block in blocks]
    peak = max(1.0, *(float(np.abs(block).max()) for block in mono))  # floats may pass full scale
    return np.concatenate(
        [np.rint(block * (32768 / peak)).clip(-32768, 32767).astype(np.int16) for block in mono]
    )
