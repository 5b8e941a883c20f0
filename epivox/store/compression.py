"""Redis keeps each screening's documents in memory, so they are compressed one by one.

A document is too short to compress alone. It is therefore compressed against a sample of the
words that such documents hold. The sample is part of the stored format, and must never change.
"""

import math
import struct
import zlib

_SAMPLE = (
    b'"positive""negative"{"status":"pending","entries":[],"shadow":[],"rejected":"the person'
    b' withdrew it","quality":null,"held":null,"kept_until":null}'
    b'"outcome":"uncertain","reason":"unlike the sounds it was trained on","label":"healthy",'
    b'"caution":"judged without a usable vowel","sentence","browser","upload","symptoms",'
    b'"0-17","male"],"18-39","female"],"40-64","other"],"65+","unknown"],'
    b'"outcome":"unusable","score":null,"reason":"too little speech no speech is silent",'
    b'"score_bin":null,"class_index":null,"repeat":true},'
    b'{"verdict":{"model":"covid-cough","model_version":"","outcome":"flagged","score":0.,'
    b'"reason":null,"label":null,"caution":"the model was not validated on cough from the channel'
    b' telephone"},"cell":["2027-","cough","2027-T:00-05:00",'
    b'{"status":"done","entries":[{"verdict":{"model":"hoarseness","model_version":"",'
    b'"outcome":"not_flagged","score":0.,"reason":null,"label":null,"caution":"the model was not'
    b' validated on speech from the channel kiosk"},"cell":["2027-","kiosk","hoarseness","'
    b'"caution":null},"cell":["20","speech","2027-T:00+00:00","unknown","unknown"],"score_bin":,'
    b'"class_index":null,"repeat":false},{"verdict":{"model":"","class_index":null,"repeat":false}'
    b'],"shadow":[],"rejected":null,"quality":{"level_dbfs":-2,"snr_db":,"clipped":0.0,'
    b'"bandwidth_hz":8000},"held":null,"kept_until":null}'
)
_RAW_DEFLATE = -12
_NEVER = 2**32 - 1


def compress(text: str, expires: float) -> bytes:
    """Return the expiry in four bytes of whole seconds, and then the deflated text."""
    deflate = zlib.compressobj(9, wbits=_RAW_DEFLATE, memLevel=4, zdict=_SAMPLE)
    header = struct.pack(">I", math.ceil(min(expires, _NEVER)))
    return header + deflate.compress(text.encode()) + deflate.flush()


def decompress(value: bytes) -> tuple[str, float]:
    [expires] = struct.unpack_from(">I", value)
    text = zlib.decompressobj(_RAW_DEFLATE, _SAMPLE).decompress(value[4:]).decode()
    return text, math.inf if expires == _NEVER else expires
