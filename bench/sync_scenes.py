"""Pairs of recordings whose clocks differ in a known way."""

import functools
import zlib
from dataclasses import dataclass, field

import numpy as np
import soxr
from delay_stage import recording
from scipy import signal


def speech(rng, count, rate):
    """Cuts of CMU ARCTIC at random speeds, some backwards, with pauses. None of it repeats."""
    voice, parts, total = (recording("speech") / 2**15).astype(np.float32), [], 0
    while total < count:
        start = rng.integers(len(voice) - 32_000)
        cut = voice[start : start + rng.integers(4000, 32_000)][:: rng.choice([1, -1])]
        cut = soxr.resample(cut, 16_000 * rng.uniform(0.75, 1.3), rate) * rng.uniform(0.4, 1)
        parts += [cut, np.zeros(int(rate * rng.exponential(0.2)), np.float32)]
        total += len(cut) + len(parts[-1])
    return np.concatenate(parts)[:count]


def _notes(rng, count, rate, beat):
    out, time = np.zeros(count + int(rate)), np.arange(int(rate)) / rate
    for start in range(0, count, int(beat * rate)):
        pitch = 110 * 2 ** (rng.integers(24) / 12)
        tone = sum(
            np.sin(2 * np.pi * pitch * k * time + rng.uniform(0, 7)) / k for k in range(1, 7)
        )
        hit = rng.standard_normal(len(time)) * np.exp(-60 * time)
        out[start : start + len(time)] += tone * np.exp(-6 * time) + 0.5 * hit
    return out[:count]


def song(rng, count, rate):
    """A chorus that comes back sample for sample, and fills two thirds of the time."""
    chorus = _notes(rng, count // 8, rate, 0.25)
    verses = (_notes(rng, count // 16 + 1, rate, 0.25) for _ in range(6))
    return np.concatenate([part for verse in verses for part in (chorus, verse)])[:count]


def loop(rng, count, rate):
    return np.resize(_notes(rng, int(4 * rate), rate, 0.25), count)


def loop_and_voice(rng, count, rate):
    voice = speech(rng, count, rate)
    return loop(rng, count, rate) + 0.4 * voice / voice.std()


def _filtered(edges, shape):
    return lambda rng, count, rate: signal.sosfilt(
        signal.butter(4, edges, shape, output="sos"), rng.standard_normal(count)
    )


def _events(rng, count, rate):
    spikes = (rng.random(count) < 0.003) * rng.lognormal(size=count)
    return signal.lfilter(np.hanning(7), [1, -0.8], spikes)


def _setpoints(rng, count, rate):
    levels = rng.standard_normal(count)[np.cumsum(rng.random(count) < 0.004)]
    return signal.lfilter([0.2], [1, -0.8], levels)


def _heart(rng, count, rate):
    return np.roll(recording("ECG")[:, 0], -rng.integers(200_000))[:count]


def _machine(rng, count, rate):
    tones = sum(np.sin(2 * np.pi * 0.0123 * k * np.arange(count)) / k for k in (1, 2, 3))
    return 3 * tones + _filtered(0.5, "lowpass")(rng, count, rate)


def _pauses(rng, count, rate):
    """Speech for a fifth of the time, in three bursts."""
    is_on = (np.arange(count) / count * 3 + rng.uniform()) % 1 < 0.2
    return speech(rng, count, rate) * is_on


def _rumble(rng, count, rate):
    """Traffic: low noise whose level changes slowly."""
    level = np.exp(np.interp(np.arange(count) / rate, np.arange(999), rng.standard_normal(999)))
    return level * signal.lfilter([1], [1, -0.98], rng.standard_normal(count))


def _bursts(rng, count, rate):
    """A seismometer: quiet but for rare shocks that ring."""
    shocks = (rng.random(count) < 2e-4) * rng.lognormal(size=count)
    return signal.lfilter([1], [1, -0.995], shocks) * _filtered(0.3, "lowpass")(rng, count, rate)


# The source, its rate, its usual seconds, and whether it sounds in a room.
TUNED = {
    "speech": (speech, 16_000, 120, True),
    "song": (song, 8000, 120, True),
    "white": (_filtered(0.8, "lowpass"), 8000, 60, False),
    "walk": (lambda rng, count, rate: rng.standard_normal(count).cumsum(), 1, 80_000, False),
    "pauses": (_pauses, 16_000, 150, True),
    "events": (_events, 100, 2000, False),
    "loop and voice": (loop_and_voice, 8000, 120, False),
}
HELD_OUT = {
    "rumble": (_rumble, 16_000, 60, True),
    "bursts": (_bursts, 200, 2000, False),
    "heart": (_heart, 360, 600, False),
    "setpoints": (_setpoints, 10, 10_000, False),
    "machine": (_machine, 2000, 200, False),
    "slow": (_filtered(0.02, "lowpass"), 50, 10_000, False),
    "band": (_filtered((0.3, 0.4), "bandpass"), 4000, 100, False),
}


def in_a_room(rng, sound, rate, seconds=0.4, direct=1):
    """The direct path at lag 0, then a tail whose energy is 1."""
    time = np.arange(int(seconds * rate)) / rate
    response = rng.standard_normal(len(time)) * 1e-3 ** (time / seconds) * (time > 0.003)
    response /= np.linalg.norm(response)
    response[0] = direct
    return signal.oaconvolve(sound, response.astype(sound.dtype))[: len(sound)]


def with_gain_control(sound, rate):
    frame = int(rate / 10)
    power = np.square(sound[: len(sound) // frame * frame]).reshape(-1, frame).mean(axis=1)
    gains = (signal.lfilter([0.2], [1, -0.8], power) / power.mean() + 0.1) ** -0.4
    return sound * np.resize(np.repeat(gains.astype(sound.dtype), frame), len(sound))


@dataclass
class Scene:
    x: np.ndarray
    y: np.ndarray
    rate: float
    y_rate: float
    offset: float
    ppm: float
    jumps: list = field(default_factory=list)  # each a time on x's clock, and the seconds lost

    def lag(self, time):
        """What y's clock reads at a `time` of x, less that time."""
        lost = sum(seconds * (time > at) for at, seconds in self.jumps)
        return (time - self.offset) * (1 + self.ppm / 1e6) - lost - time


def record(rng, source, rate, *, y_rate=None, offset=0, ppm=0, jumps=(), room=False, noise=0.03):
    """Both recorders hear `source` to its end. A jump is a time and the seconds that y loses."""
    y_rate, skipped = y_rate or rate, round(offset * rate)
    level = source.mean()
    x, y = (in_a_room(rng, source, rate) if room else source - level for _ in "xy")
    x, y = x[max(-skipped, 0) :], y[max(skipped, 0) :]
    y = soxr.resample(y, rate, y_rate * (1 + ppm / 1e6))
    scale = noise * np.diff(x[: 1 << 22]).std() if not room else noise * x.std()
    x, y = (v + np.float32(scale) * rng.standard_normal(len(v), np.float32) for v in (x, y))
    y = with_gain_control(y, y_rate) if room else y
    for time, seconds in sorted(jumps, reverse=True):
        at = round((time - skipped / rate) * y_rate * (1 + ppm / 1e6))
        y = np.concatenate([y[:at], y[at + round(seconds * y_rate) :]])
    jumps = [(time, round(seconds * y_rate) / y_rate) for time, seconds in sorted(jumps)]
    return Scene(x + level, y, rate, y_rate, skipped / rate, ppm, jumps)


def draw(kind, seed, related=True):
    """A scene of a random length, overlap, rate, drift, noise and sign, with up to two jumps."""
    rng = np.random.default_rng([seed, zlib.crc32(kind.encode())])
    make, rate, seconds, room = (TUNED | HELD_OUT)[kind]
    seconds *= rng.uniform(0.4, 1.5)
    offset = seconds * rng.uniform(-0.35, 0.35)
    shared = seconds - abs(offset)
    places = rng.permutation([0.25, 0.45, 0.65])[: rng.integers(3)] + rng.uniform(0, 0.05)
    jumps = [
        (max(offset, 0) + at * shared, shared * 10 ** rng.uniform(-3.3, -1.4)) for at in places
    ]
    take = functools.partial(
        record,
        y_rate=rate * rng.choice([1, 1, 0.91875, 0.5 if kind != "band" else 1, 2]),
        offset=offset,
        ppm=rng.uniform(-500, 500) * rng.choice([0.1, 1]),
        jumps=jumps if kind != "pauses" else [],
        room=room,
        noise=10 ** rng.uniform(-1.7, -0.3),
    )
    scene = take(rng, make(rng, int(seconds * rate), rate), rate)
    if not related and kind == "heart":  # two parts of the one record
        scene.x, scene.y, scene.y_rate = *np.array_split(scene.x, 2), rate
    elif not related:
        scene.y = take(rng, make(rng, int(seconds * rate), rate), rate).y
    scene.y *= rng.choice([1, -1])
    if related and rng.random() < 0.5:  # x stops first
        scene.x = scene.x[: len(scene.x) - int(0.15 * shared * rate)]
    return scene


def worst_miss(scene, result):
    """The largest error of the fitted lag in seconds, away from the jumps."""
    time = np.linspace(0, len(scene.x) / scene.rate, 400)
    on_y = time + scene.lag(time)
    is_judged = (on_y > 0) & (on_y < len(scene.y) / scene.y_rate)
    for at, seconds in scene.jumps:
        is_judged &= np.abs(time - at - seconds / 2) > seconds / 2 + time[-1] / 100
    return np.abs(result.lag_at(time) - scene.lag(time))[is_judged].max()
