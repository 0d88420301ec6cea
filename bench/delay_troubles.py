"""What goes wrong between a source and its record. No trouble is allowed to hide the delay."""

from dataclasses import dataclass

import numpy as np
from delay_stage import changing_level, log_uniform

NOISES = {
    "Gaussian": lambda rng, n: rng.standard_normal(n),
    "heavy-tailed": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "changing": lambda rng, n: changing_level(n, rng) * rng.standard_normal(n),
}


@dataclass
class Side:
    """One sensor's record, as it is being spoiled."""

    samples: np.ndarray
    shared: slice  # where the other sensor records the same time
    detail: np.ndarray  # the clean signal's squared slope there, which is what tells the delay
    spread: float  # the clean signal's deviation there
    bearable: float  # the most noise that is fair


@dataclass
class Pair:
    sides: list[Side]
    family: str
    related: bool
    overlap: int
    tolerance: int
    reach: int  # of the autocorrelation's side lobes
    rng: np.random.Generator

    def some_sides(self):
        return [self.sides[:1], self.sides[1:], self.sides][self.rng.integers(3)]

    @property
    def fragile(self):
        """Whether anything else as large as the source could be taken for it."""
        return self.family in ("lone", "periodic")

    def bears(self, trouble):
        # An echo among the side lobes would move the peak, not add one.
        distinct = self.related and self.family != "periodic" and self.reach < self.overlap / 20
        return {
            "echoes": distinct or not self.related,
            "crosstalk": distinct,
            "hum": self.overlap >= 500,
            "held samples": self.tolerance >= 3,
        }.get(trouble, True)


def echoes(pair):
    nearest = min(3 * pair.reach + 2, pair.overlap // 5)
    for side in pair.some_sides():
        direct = side.samples - np.median(side.samples)
        for lag in pair.rng.choice(np.arange(nearest, pair.overlap // 4), 2, replace=False):
            late = np.r_[np.full(lag, direct[0]), direct[:-lag]]
            side.samples = side.samples + log_uniform(pair.rng, 0.1, 0.5) * late


def crosstalk(pair):
    source, victim = pair.sides[:: pair.rng.choice([1, -1])]
    # The leak holds its last value, so that its end is not an edge.
    leak = source.samples[np.minimum(np.arange(len(victim.samples)), len(source.samples) - 1)]
    victim.samples = victim.samples + log_uniform(pair.rng, 0.02, 0.12) * leak


def add_tone(pair, side, cycle, loudest):
    amplitude = side.spread * log_uniform(pair.rng, 0.1, 1) * (0.2 if pair.fragile else loudest)
    phase = np.arange(len(side.samples)) / cycle + pair.rng.random()
    side.samples = side.samples + amplitude * np.sin(2 * np.pi * phase)


def hum(pair):
    cycle = log_uniform(pair.rng, 8, min(320, pair.overlap / 30))
    for side in pair.sides:
        add_tone(pair, side, cycle, 4 if pair.related else 3)


def drift(pair):
    for side in pair.sides:
        cycle = len(side.samples) * log_uniform(pair.rng, 0.7, 4)
        add_tone(pair, side, cycle, 10 if pair.related else 3)


def clipping(pair):
    for side in pair.some_sides():
        shared = side.samples[side.shared]
        centre = np.median(shared)
        limit = pair.rng.uniform(0.5, 0.8) * np.abs(shared - centre).max()
        side.samples = np.clip(side.samples, centre - limit, centre + limit)


def quantisation(pair):
    for side in pair.some_sides():
        step = min(np.ptp(side.samples[side.shared]) / pair.rng.uniform(6, 30), 2 * side.bearable)
        if step:
            side.samples = step * np.round(side.samples / step)


def held_samples(pair):
    """Each hold takes the value at its middle, so that it adds no delay of its own."""
    hold = 5 if pair.tolerance >= 8 else 3
    for side in pair.some_sides():
        time = np.arange(len(side.samples))
        side.samples = side.samples[np.minimum(time // hold * hold + hold // 2, time[-1])]


def glitches(pair):
    for side in pair.some_sides():
        count = pair.rng.integers(1, 6)
        sizes = pair.rng.uniform(1, 10, count) * pair.rng.choice([-1, 1], count)
        places = pair.rng.integers(len(side.samples), size=count)
        side.samples[places] += sizes * np.ptp(side.samples[side.shared])


def harmless_runs(pair, sides):
    """A few runs, at the same indices in all of `sides`, that take little of any one's detail."""
    length = min(len(side.samples) for side in sides)
    lost = np.zeros(max(len(side.samples) for side in sides), bool)
    for _ in range(pair.rng.integers(1, 4)):
        size = max(int(pair.overlap * log_uniform(pair.rng, 0.005, 0.08)), 4)
        start = pair.rng.integers(length - size)
        more = lost.copy()
        more[start : start + size] = True
        if all(s.detail[more[s.shared]].sum() <= 0.15 * s.detail.sum() for s in sides):
            lost = more
    return np.flatnonzero(lost)


def gaps(pair):
    for side in pair.some_sides():
        side.samples[harmless_runs(pair, [side])] = np.nan


def outages(pair, value, together):
    for sides in [pair.sides] if together else [[side] for side in pair.some_sides()]:
        lost = harmless_runs(pair, sides)
        for side in sides:
            # Zeros among a signal's own values could be signal, so lift it clear of them.
            if np.nanmin(side.samples) - value < (span := np.ptp(finite(side.samples))):
                side.samples += value + np.ceil(3 * span - np.nanmin(side.samples))
            side.samples[lost] = value


def finite(samples):
    return samples[np.isfinite(samples)]


def one_missing_code(pair):
    for side in pair.sides:
        side.samples[pair.rng.integers(len(side.samples))] = -9999


# By where they strike: before the sensor's noise, after it, and after its gain and offset.
ON_THE_WAY = {"echoes": echoes, "crosstalk": crosstalk, "hum": hum, "drift": drift}
IN_THE_SENSOR = {
    "clipping": clipping,
    "quantisation": quantisation,
    "held samples": held_samples,
    "glitches": glitches,
}
IN_THE_LOG = {
    "gaps": gaps,
    "zero outages": lambda pair: outages(pair, 0, False),
    "shared zero outages": lambda pair: outages(pair, 0, True),
    "-9999 outages": lambda pair: outages(pair, -9999, False),
    "shared -9999 outages": lambda pair: outages(pair, -9999, True),
    "one -9999": one_missing_code,
}


def choose(pair):
    """Up to two that the pair can bear."""
    rng = pair.rng
    outage = rng.choice([name for name in IN_THE_LOG if "outages" in name])
    names = [name for name in (*ON_THE_WAY, *IN_THE_SENSOR, "gaps", outage) if pair.bears(name)]
    return [str(name) for name in rng.choice(names, rng.integers(3), replace=False)]


def inflict(pair, chosen, troubles):
    for name, trouble in troubles.items():
        if name in chosen:
            trouble(pair)
