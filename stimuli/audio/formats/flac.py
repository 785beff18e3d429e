"""FLAC encoding that Safari and Chromium play: 16 or 24 bits, a standard rate, no tags."""

import io

import numpy as np
import soundfile
import soxr

from stimuli.audio.sound import Samples

_STANDARD_RATES = (8_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
# Below this peak (-30 dB), 16-bit quantisation noise is within 70 dB of the signal.
_QUIET_PEAK = 0.03
_STREAMINFO_END = 42
_LAST_BLOCK_FLAG = 0x80


def resample_to_standard_rate(samples: Samples, rate: int) -> tuple[Samples, int]:
    if rate in _STANDARD_RATES:
        return samples, rate
    standard_rate = 48_000 if rate > 44_100 else 44_100
    return soxr.resample(samples, rate, standard_rate), standard_rate


def attenuate_to_full_scale(samples: Samples) -> Samples:
    """Attenuate, rather than clip, float or lossy `samples` that exceed full scale."""
    peak = np.abs(samples).max(initial=0)
    return samples / peak if peak > 1 else samples


def _round_to_bit_depth(samples: Samples, bit_depth: int) -> Samples:
    scale = np.float32(2 ** (bit_depth - 1))
    rounded: Samples = np.rint(samples * scale)
    return rounded.clip(-scale, scale - 1) / scale


def is_16_bit(samples: Samples) -> bool:
    return np.array_equal(samples, _round_to_bit_depth(samples, 16))


def quantize_samples(samples: Samples, *, keep_24_bits: bool) -> Samples:
    is_quiet = np.abs(samples).max(initial=0) < _QUIET_PEAK
    return _round_to_bit_depth(samples, 24 if keep_24_bits or is_quiet else 16)


def encode_flac(samples: Samples, rate: int) -> bytes:
    """Encode quantised `samples` losslessly, in 16 bits if they fit and otherwise in 24."""
    file = io.BytesIO()
    subtype = "PCM_16" if is_16_bit(samples) else "PCM_24"
    soundfile.write(file, (samples * 2**31).astype(np.int32), rate, subtype, format="FLAC")
    data = file.getvalue()
    # Playback needs only the STREAMINFO block. The next metadata block names the encoder.
    offset, is_last_block = 4, False
    while not is_last_block:
        is_last_block = bool(data[offset] & _LAST_BLOCK_FLAG)
        offset += 4 + int.from_bytes(data[offset + 1 : offset + 4])
    return b"fLaC" + bytes([_LAST_BLOCK_FLAG]) + data[5:_STREAMINFO_END] + data[offset:]
