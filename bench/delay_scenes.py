"""Draws pairs of signals with a known delay, or with none, at random.

A scene combines a source, each side's noise, up to two troubles, a length, an overlap and a lag
limit. Tune on the kinds in `TUNING`, and report on those in `HELD_OUT`.
"""

from dataclasses import dataclass

import delay_sources
import delay_troubles as troubles
import numpy as np
from delay_fairness import bearable_noise, peak_widths
from delay_sources import KINDS
from delay_stage import MARGIN, Stage, log_uniform

TUNING = tuple(name for name in delay_sources.TUNING if name in KINDS)
HELD_OUT = tuple(name for name in delay_sources.HELD_OUT if name in KINDS)
UNRELATED = tuple(
    name
    for name in (
        *("white", "band", "low-pass", "pink", "walk", "speech", "ECG", "serial", "ramps"),
        *("counts", "setpoints", "on/off", "events", "rain", *delay_sources.DECOYS),
    )
    if name in KINDS
)
"""Kinds of which two draws have nothing in common, as two pulses or two tones do."""
USUAL_LENGTH = 30_000  # nine scenes in ten are shorter


@dataclass
class Scene:
    x: np.ndarray
    y: np.ndarray
    lag: float  # y[n] ≈ g·x[n − lag]; NaN if they are unrelated
    max_lag: int | tuple[int, int] | None
    period: float | None
    tolerance: float
    kind: str
    notes: str

    def error(self, lag):
        """The signed miss, from the nearest repeat if there is a period."""
        miss = lag - self.lag
        return (miss + self.period / 2) % self.period - self.period / 2 if self.period else miss


def draw_length(kind, rng, related, longest):
    if kind.recorded:
        # The two records together span up to 1.6 times the longer.
        longest = min(longest, (kind.recorded / (1 if related else 2) - 2 * MARGIN) / 1.7)
    if longest > USUAL_LENGTH and rng.random() < 0.1:
        return int(log_uniform(rng, USUAL_LENGTH, longest))
    shortest = max(100, kind.shortest * 8 / 7)
    return round(log_uniform(rng, shortest, max(shortest, min(longest, USUAL_LENGTH))))


def draw_layout(length, least_overlap, rng):
    """The length of x, the length of y, and the whole part of the lag."""
    other, lag = length, int(log_uniform(rng, 1, length / 8)) * rng.choice([-1, 1])
    usual = length, other, int(lag)
    layout = rng.choice(["usual", "partial", "unequal", "clip"], p=[0.46, 0.18, 0.18, 0.18])
    if layout == "partial":
        lag = int(length * rng.uniform(0.2, 0.6)) * rng.choice([-1, 1])
    elif layout == "unequal":
        other = int(length * rng.uniform(0.4, 0.9))
    elif layout == "clip":
        other = int(log_uniform(rng, max(least_overlap + 1, length / 100), length / 3))
        lag = -rng.integers(length - other)
    if min(length, other - lag) - max(0, -lag) < least_overlap:
        return usual
    return (length, other, int(lag)) if rng.random() < 0.5 else (other, length, -int(lag))


def draw_limit(lag, tolerance, rng):
    """No limit, a symmetric one or a pair, with room for the true peak's flanks."""
    below, above = (
        int(3 * tolerance + 3 + (abs(lag) + 10) * log_uniform(rng, 0.1, 3)) for _ in range(2)
    )
    return (None, None, abs(lag) + above, (lag - below, lag + above))[rng.integers(4)]


def add_noise(pair, side, trouble_count):
    """Adds from as much noise as is fair to 25 dB less, and says what it added."""
    rng = pair.rng
    if rng.random() < (0.5 if pair.family == "levels" else 0.12):
        return "no noise"
    name = str(rng.choice(list(troubles.NOISES), p=[0.6, 0.2, 0.2]))
    # Each trouble uses up some of what the source can bear.
    deviation = side.bearable * 10 ** (-(rng.uniform(0, 25) + 3 * trouble_count) / 20)
    side.samples = side.samples + deviation * troubles.NOISES[name](rng, len(side.samples))
    return f"{name} {20 * np.log10(side.spread / deviation):.0f} dB"


def most_noise(clean, tolerance, period, family):
    """What the statistics allow, but no more than lets one see a lone feature or a wave."""
    visible = {
        "lone": 0.1 * np.ptp(clean),
        "periodic": 0.2 * clean.std(),
        "levels": 0.5 * clean.std(),
    }.get(family, 3 * clean.std())
    return np.clip(bearable_noise(clean, tolerance, period), 1e-4 * clean.std(), visible)


def spoil(pair, kind):
    """Adds the noises, troubles, gains and offsets, and lists them."""
    rng = pair.rng
    chosen = troubles.choose(pair)
    if kind.trouble and kind.trouble not in chosen:
        chosen = [kind.trouble, *chosen[:1]]
    troubles.inflict(pair, chosen, troubles.ON_THE_WAY)
    notes = [add_noise(pair, side, len(chosen)) for side in pair.sides]
    troubles.inflict(pair, chosen, troubles.IN_THE_SENSOR)
    for side in pair.sides:
        if rng.random() < 0.6:
            offset = side.spread * rng.choice([0, 1, 30]) * rng.standard_normal()
            side.samples = log_uniform(rng, 0.1, 10) * (side.samples + offset)
    # The lag of a wave is that of an upright repeat, so waves are not inverted.
    if pair.family != "periodic" and rng.random() < 0.15:
        pair.sides[1].samples = -pair.sides[1].samples
        notes.append("inverted")
    troubles.inflict(pair, chosen, troubles.IN_THE_LOG)
    return notes + chosen


def clean_pair(kind, stage, windows, related):
    """What two perfect sensors record, each in its window of the stage, and the source's period."""
    source = kind.make(stage)
    clean = (source.first if source.common is None else source.common)[stage.shared]
    # Whole values stay whole; the rest get a range of 1, which is far from −9999.
    scale = 1 if kind.whole else 1 / np.ptp(clean)
    clean = scale * clean
    half_width, reach = peak_widths(clean)
    tolerance = max(half_width, source.jitter + 1)
    bearable = most_noise(clean, tolerance, source.period, kind.family)
    detail, sides = np.gradient(clean) ** 2, []
    for samples, window in zip((source.first, source.second), windows, strict=True):
        shared = slice(stage.shared.start - window.start, stage.shared.stop - window.start)
        sides.append(troubles.Side(scale * samples[window], shared, detail, clean.std(), bearable))
    pair = troubles.Pair(sides, kind.family, related, stage.overlap, tolerance, reach, stage.rng)
    return pair, source.period


def draw(kind, rng, related=True, longest=1_000_000, layout=None):
    """A scene of the named kind. It exceeds `longest` only if the kind needs more to be fair.

    A `layout` fixes the lengths of x and y, and the whole part of the lag.
    """
    name, kind = kind, KINDS[kind]
    length = draw_length(kind, rng, related, longest)
    x_length, y_length, lag = layout or draw_layout(length, kind.shortest, rng)
    x_start, y_start = max(lag, 0), max(-lag, 0)
    ends = x_start + x_length, y_start + y_length
    windows = slice(x_start, ends[0]), slice(y_start, ends[1])
    fraction = 0.0 if kind.whole else rng.uniform(-0.5, 0.5)
    style_seed = rng.integers(2**63)

    def record(half):
        style = np.random.default_rng(style_seed)
        stage = Stage(max(ends), slice(abs(lag), min(ends)), fraction, rng, style, half)
        return clean_pair(kind, stage, windows, related)

    pair, period = record(None if related else 0)
    if not related:
        pair.sides[1] = record(1)[0].sides[1]
    notes = [f"{x_length} and {y_length} samples", f"overlap {pair.overlap}", *spoil(pair, kind)]
    return Scene(
        *(side.samples for side in pair.sides),
        lag=lag + fraction if related else np.nan,
        max_lag=draw_limit(lag, pair.tolerance, rng),
        period=period,
        tolerance=float(pair.tolerance),
        kind=name,
        notes=", ".join(notes),
    )
