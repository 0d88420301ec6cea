"""Twelve fixed scenes with a known delay, on which the delay methods' accuracy is measured."""

import numpy as np
from delay_stage import delayed, filtered_noise, recording
from scipy import ndimage, signal

RATE = LENGTH = 16_000
MAX_LAG = 200
MARGIN = 4096  # cut off each end, so that no signal wraps round

# The source, the SNR in dB, and the interference.
SCENES = [
    ("white", -12, None),
    ("white", -5, "drift"),
    ("band", -12, None),
    ("band", 0, "hum"),
    ("low-pass", -5, None),
    ("low-pass", 20, None),
    ("walk", 30, None),
    ("speech", -10, None),
    ("speech", 20, "reverberation"),
    ("speech", 5, "reverberation"),
    ("speech", 0, "hum"),
    ("speech", 5, "drift"),
]


def source(kind, length, rng):
    if kind == "speech":
        start = rng.integers(len(recording("speech")) - length)
        return recording("speech")[start : start + length]
    if kind in ("band", "low-pass"):
        return filtered_noise(length, rng, (0.05, 0.1) if kind == "band" else 0.02)
    noise = rng.standard_normal(length)
    return noise.cumsum() if kind == "walk" else noise


def trial(scene, rng, length=LENGTH):
    """Two sensors' signals, and the true lag."""
    kind, snr, interference = scene
    lag = rng.uniform(-150, 150)
    clean = source(kind, length + 2 * MARGIN, rng)
    clean = clean / clean[MARGIN:-MARGIN].std()
    sensors = []
    for samples in clean, delayed(clean, lag):
        if interference == "reverberation":
            tail = rng.standard_normal(3000) * np.exp(-np.arange(3000) / 500)
            tail[0] = 0
            samples = (
                samples
                + signal.fftconvolve(samples, 1.5 * tail / np.linalg.norm(tail))[: len(samples)]
            )
        samples = samples[MARGIN:-MARGIN] + 10 ** (-snr / 20) * rng.standard_normal(length)
        if interference == "hum":
            samples += 5 * np.sin(2 * np.pi * (50 / RATE * np.arange(length) + rng.random()))
        if interference == "drift":
            walk = rng.standard_normal(length).cumsum()
            samples += 10 * walk / walk.std()
        sensors.append(samples)
    return *sensors, lag


def stretched(samples, ppm):
    """The samples as a clock that runs fast by `ppm` records them."""
    time = np.arange(len(samples)) / (1 + ppm * 1e-6)
    return ndimage.map_coordinates(samples, [time], order=5)
