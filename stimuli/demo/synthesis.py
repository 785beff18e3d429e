"""A short piece of music from a taste profile.

The mapping follows the usual music-taste correspondences: sweet is consonant, slow and legato;
bitter is low and rough; sour is high, dissonant and quick; salty is staccato; spicy is fast and
distorted. Their directions are the literature's; the weights are a musical choice, not estimates.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from analysis.core.names import TASTES
from stimuli.audio.loudness import measure_integrated_loudness
from stimuli.audio.sound import Samples
from stimuli.demo import instruments
from stimuli.demo.instruments import SAMPLE_RATE, Timbre

DURATION_S = 9.0
LOUDNESS_LUFS = -21.0

_LAST_CHORD_S = 1.2
_MAJOR = (0, 2, 4, 5, 7, 9, 11)
_LYDIAN, _PHRYGIAN = (0, 2, 4, 6, 7, 9, 11), (0, 1, 3, 5, 7, 8, 10)
_PHRYGIAN_DOMINANT, _MIXOLYDIAN = (0, 1, 4, 5, 7, 8, 10), (0, 2, 4, 5, 7, 9, 10)
# By the strongest taste: a mode, and chord loops as degrees of it, counted from 0.
_HARMONY = {
    "sweet": (_MAJOR, ((0, 4, 5, 3), (0, 5, 3, 4), (0, 3, 1, 4), (0, 2, 3, 4))),
    "bitter": (_PHRYGIAN, ((0, 1, 0, 6), (0, 5, 3, 1), (0, 3, 6, 1))),
    "sour": (_LYDIAN, ((0, 1, 0, 1), (0, 1, 6, 4), (0, 5, 1, 6))),
    "salty": (_MIXOLYDIAN, ((0, 6, 3, 0), (0, 3, 4, 6), (0, 5, 6, 3))),
    "spicy": (_PHRYGIAN_DOMINANT, ((0, 1, 0, 6), (0, 3, 1, 0), (0, 6, 3, 1))),
}
# Note lengths in eighths, for the two beats that each chord lasts.
_RHYTHMS = ((1, 1, 1, 1), (2, 1, 1), (1, 1, 2), (1, 2, 1))
_CHORD_EIGHTHS = 4


@dataclass(frozen=True)
class MusicStyle:
    """`register` is the tonic's MIDI note; `legato` scales each note's duration."""

    register: int
    tempo_bpm: float
    legato: float
    drums: float
    timbre: Timbre
    harmony: str


@dataclass(frozen=True)
class _Note:
    """`start` and `length` are in eighths, and `pitch` is a MIDI note."""

    start: int
    length: float
    pitch: int
    level: float


def derive_style(profile: Mapping[str, float]) -> MusicStyle:
    """Map `profile`, which has each of the five tastes from 0 to 100, to musical parameters."""
    sweet, bitter, sour, salty, spicy = (profile[taste] / 100 for taste in TASTES)
    roughness = 0.15 + 0.65 * bitter + 0.5 * sour + 0.45 * spicy - 0.4 * sweet
    return MusicStyle(
        register=round(62 + 20 * sour + 7 * sweet + 3 * spicy - 20 * bitter),
        tempo_bpm=96 + 85 * spicy + 40 * sour + 15 * salty - 30 * sweet - 30 * bitter,
        legato=float(np.clip(0.85 + 0.3 * sweet + 0.2 * bitter - 0.85 * salty, 0.2, 1.1)),
        drums=float(np.clip(0.7 * salty + spicy - 0.25, 0, 1)),
        timbre=Timbre(
            brightness=float(np.clip(0.4 + 0.3 * (bitter + spicy + salty - sweet), 0, 1)),
            roughness=float(np.clip(roughness, 0, 1)),
            drive=spicy,
        ),
        harmony=max(TASTES, key=lambda taste: profile[taste]),
    )


def synthesize_clip(
    profile: Mapping[str, float], *, seed: int, duration_s: float = DURATION_S
) -> Samples:
    """Return mono audio at LOUDNESS_LUFS. `seed` selects the melody and chords."""
    style = derive_style(profile)
    generator = np.random.default_rng(seed)
    eighth_s = 30 / style.tempo_bpm
    chord_count = int((duration_s - _LAST_CHORD_S) / (eighth_s * _CHORD_EIGHTHS))
    final_eighth = chord_count * _CHORD_EIGHTHS
    mix = np.zeros(round(duration_s * SAMPLE_RATE), dtype=np.float32)
    for note in _compose_notes(style, chord_count, generator):
        start_s, held_s = note.start * eighth_s, note.length * eighth_s * style.legato
        if note.start == final_eighth:
            held_s = duration_s - start_s
        tone = instruments.synthesize_tone(note.pitch, held_s, style.timbre)
        _add_to_mix(mix, tone * note.level * generator.uniform(0.85, 1), start_s)
    for eighth in range(final_eighth):
        drums = style.drums * instruments.synthesize_drums(eighth, generator)
        _add_to_mix(mix, drums, eighth * eighth_s)
    mix = instruments.add_reverb(mix, 0.4 * style.legato**2, generator)
    fade_length = round(0.9 * SAMPLE_RATE)
    mix[-fade_length:] *= np.linspace(1, 0, fade_length) ** 2
    samples = mix[:, np.newaxis]
    loudness = measure_integrated_loudness(samples, SAMPLE_RATE)
    assert loudness is not None
    return samples * np.float32(10 ** ((LOUDNESS_LUFS - loudness) / 20))


def _compose_notes(
    style: MusicStyle, chord_count: int, generator: np.random.Generator
) -> Iterator[_Note]:
    """Yield a melody, a bass line and arpeggios for `chord_count` chords, then a tonic chord."""
    mode, progressions = _HARMONY[style.harmony]
    progression = progressions[generator.integers(len(progressions))]
    motifs = [_generate_motif(generator) for _ in range(3)]

    def get_pitch(degree: int) -> int:
        return style.register + 12 * (degree // 7) + mode[degree % 7]

    # In a low register the bass is one octave down, not two, to stay audible on small speakers.
    bass_degree = -14 if style.register >= 60 else -7
    for chord_index in range(chord_count):
        start = chord_index * _CHORD_EIGHTHS
        root = (progression[chord_index % len(progression)] + 3) % 7 - 3
        yield _Note(start, _CHORD_EIGHTHS * style.legato, get_pitch(root + bass_degree), 0.5)
        for eighth, degree in enumerate((4, 2, 4), start=1):
            yield _Note(start + eighth, 1 + style.legato / 2, get_pitch(root + degree - 7), 0.3)
        for eighth, length, degree in motifs[(0, 1, 0, 2)[chord_index % 4]]:
            yield _Note(start + eighth, length, get_pitch(root + degree), 1.0)
            if eighth == 0 and style.timbre.roughness > 0.45:
                tritone_level = 0.5 * style.timbre.roughness
                yield _Note(start, length, get_pitch(root + degree) + 6, tritone_level)
    for degree, level in ((bass_degree, 0.5), (-5, 0.3), (-3, 0.3), (0, 0.9)):
        yield _Note(chord_count * _CHORD_EIGHTHS, _CHORD_EIGHTHS, get_pitch(degree), level)


def _generate_motif(generator: np.random.Generator) -> list[tuple[int, int, int]]:
    """Return (start, length, degree) per note: chord tones on the beat, and steps between them."""
    notes, eighth = [], 0
    degree = int(generator.choice((0, 2, 4)))
    for length in _RHYTHMS[generator.integers(len(_RHYTHMS))]:
        notes.append((eighth, length, degree))
        eighth += length
        is_chord_tone = degree % 2 == 0
        step = 2 if is_chord_tone and (eighth % 2 == 0 or length > 1) else 1
        candidates = [value for value in (degree - step, degree + step) if 0 <= value <= 4]
        degree = int(generator.choice(candidates))
    return notes


def _add_to_mix(mix: Samples, samples: np.ndarray, start_s: float) -> None:
    start = round(start_s * SAMPLE_RATE)
    mix_slice = mix[start : start + len(samples)]
    mix_slice += samples[: len(mix_slice)]
