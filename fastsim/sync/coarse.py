"""The rough lag over time: chunks of one sketch are sought in all of the other, and chained.

A chunk is too short for drift to smear. Of its peaks, those count that continue the peaks of other
chunks, so that neither a chance match nor a repeated passage can win alone.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from .sketch import Sketch

MOST_DRIFT = 3e-3
_ORDER = 24  # of the whitening filter
_LEVELLING = 128  # frames over which the features are brought to one power
_LOUDEST = 8  # times a usual large step, so that an outage's edges do not decide the filter
_PEAKS, _APART = 48, 16  # for each chunk, and the frames in which only one is taken
_JUMP_COST = 0.6  # where a chunk's clear best match gains 1
_RIVAL = 0.95  # of a chain's strength
_NODE = np.dtype([("chunk", int), ("lag", float), ("strength", float), ("gain", float)])


class Chain(NamedTuple):
    """The matches of chunks in the order of time, in samples of x."""

    time: NDArray
    lag: NDArray
    strength: NDArray
    frame: float
    chunk: float
    has_rival: bool
    gain: float
    """Each chunk that clearly matches adds 1."""


def _changes(features: NDArray, row: int) -> NDArray:
    """The steps of the mean, or those of an energy's logarithm, with 0 at gaps."""
    values = features[row]
    if row and (heard := values[values > 0]).size:
        values = np.log(np.maximum(values, 0) + 1e-3 * np.median(heard))
    steps = np.nan_to_num(np.diff(values, prepend=values[:1]), posinf=0, neginf=0)
    sizes = np.abs(steps[steps != 0])
    return steps / np.quantile(sizes, 0.9) if sizes.size else steps


def _whitened(sketch: Sketch, row: int, levels: bool) -> list[NDArray]:
    """One feature of both sides, rid of hum and trends by one filter, and perhaps levelled."""
    most = _LOUDEST if levels else 1e6
    sides = [np.clip(_changes(features, row), -most, most) for features in sketch[:2]]
    order = np.arange(_ORDER + 1)
    sums = np.sum([np.correlate(np.pad(v, (0, _ORDER)), v) / len(v) for v in sides], axis=0)
    normal = sums[np.abs(order[1:, None] - order[1:])] + (1e-3 * sums[0] + 1e-30) * np.eye(_ORDER)
    # Smoothing keeps a peak's height whatever fraction of a frame the lag is.
    taps = np.convolve(np.append(1, -np.linalg.solve(normal, sums[1:])), [1, 2, 1])
    out = []
    for values in sides:
        white = np.convolve(values, taps)[: len(values)] * (values != 0)
        power = np.convolve(white**2, np.ones(_LEVELLING))[_LEVELLING // 2 :][: len(white)]
        out.append(
            (white / np.sqrt(levels * power + 0.01 * power.mean() + 1e-30)).astype(np.float32)
        )
    return out


def _peaks(strength: NDArray, least: float) -> tuple[NDArray, NDArray]:
    """The places and heights of the highest, each by a parabola through three values."""
    places = np.flatnonzero(strength[1:-1] > least) + 1
    places = places[strength[places] >= np.maximum(strength[places - 1], strength[places + 1])]
    places = places[np.argsort(-strength[places], kind="stable")[: _PEAKS * _APART]]
    places = places[np.sort(np.unique(places // _APART, return_index=True)[1])[:_PEAKS]]
    left, top, right = (strength[places + side].astype(float) for side in (-1, 0, 1))
    shift = (right - left) / (4 * top - 2 * (left + right) + 1e-9)
    return places + shift, top + (right - left) * shift / 4


def _nodes(short: NDArray, long: NDArray, chunk: int, pool: Pool) -> list[NDArray]:
    """For each chunk of `short`, its peaks in `long`. A strength is a sum of squared z-scores."""
    lags = long.shape[1] + chunk
    size = fft.next_fast_len(min(max(8 * chunk, 4096), lags + chunk), real=True)
    hop = size - chunk
    padded = np.pad(long, ((0, 0), (chunk, size)))
    spectra = fft.rfft(sliding_window_view(padded, size, axis=1)[:, :lags:hop])
    chance = 2 * math.log(lags)  # about the highest strength among unrelated lags
    found: list[NDArray] = []

    def task(index: int, _: int, scratch: Scratch) -> NDArray:
        own = fft.rfft(short[:, index * chunk :][:, :chunk], size).conj()
        strength = np.zeros(lags, np.float32)
        for product in spectra[0] * own[0], spectra[1] * own[1] + spectra[2] * own[2]:
            squares = np.square(fft.irfft(product, size)[:, :hop]).ravel()[:lags]
            strength += squares / (squares.sum() / long.shape[1] + np.float32(1e-9))
        places, heights = _peaks(strength, min(0.8 * chance, 0.5 * strength.max()))
        nodes = np.zeros(len(places), _NODE)
        nodes["chunk"], nodes["lag"] = index, places - (index + 1) * chunk
        nodes["strength"] = heights
        return nodes

    pool.run(task, spans(-(-short.shape[1] // chunk), 1), found.append)
    found = [nodes for nodes in found if len(nodes)]
    tops = [nodes["strength"].max() for nodes in found]
    clear = max(2 * chance, 0.5 * np.quantile(tops or [0], 0.9))
    for nodes, top in zip(found, tops, strict=True):
        trust = np.clip((top - 0.8 * chance) / (clear - 0.8 * chance), 0.02, 1)
        nodes["gain"] = trust * (nodes["strength"] / top) ** 2
    return found


def _best_path(nodes: NDArray, chunk: int) -> NDArray:
    """The indices of the nodes that gain most, less their jumps. Neither clock may run back."""
    time, lag = nodes["chunk"] * chunk, nodes["lag"]
    totals, before = nodes["gain"].copy(), np.full(len(nodes), -1)
    edges = [*(np.flatnonzero(np.diff(time)) + 1), len(nodes)]
    for start, stop in itertools.pairwise(edges):
        elapsed, moved = time[start] - time[:start], lag[start:stop, None] - lag[:start]
        offers = totals[:start] - _JUMP_COST * (np.abs(moved) > 2 + MOST_DRIFT * elapsed)
        offers[elapsed + moved <= 0] = 0
        best, offer = offers.argmax(axis=1), offers.max(axis=1)
        totals[start:stop] += np.maximum(offer, 0)
        before[start:stop] = np.where(offer > 0, best, -1)
    path = [int(totals.argmax())]
    while before[path[-1]] >= 0:
        path.append(before[path[-1]])
    return np.array(path[::-1])


def _has_rival(nodes: NDArray, path: NDArray, chunk: int) -> bool:
    """Whether another chain matches most of the same chunks as well, as in a mere loop."""
    best = nodes[path]
    own = np.interp(nodes["chunk"], best["chunk"], best["lag"])
    is_other = (np.abs(nodes["lag"] - own) > _APART) & np.isin(nodes["chunk"], best["chunk"])
    if not is_other.any():
        return False
    rival = nodes[is_other][_best_path(nodes[is_other], chunk)]
    shared = best[np.isin(best["chunk"], rival["chunk"])]
    is_as_long = shared["gain"].sum() > 0.6 * best["gain"].sum()
    return bool(is_as_long and rival["strength"].sum() > _RIVAL * shared["strength"].sum())


def chain(sketch: Sketch, chunk: int, pool: Pool, levels: bool = True) -> Chain | None:
    """The best chain of chunks of so many frames, or None if a side is flat.

    If it `levels` the features, every moment counts alike, and a lone pulse for little.
    """
    features = [_whitened(sketch, row, levels) for row in range(3)]
    x, y = (np.array(side) for side in zip(*features, strict=True))
    is_swapped = y.shape[1] < x.shape[1]
    short, long = (y, x) if is_swapped else (x, y)
    if not (found := _nodes(short, long, chunk, pool)):
        return None
    nodes = np.concatenate(found)
    path = _best_path(nodes, chunk)
    best, frame = nodes[path], sketch.stride
    starts, lag = best["chunk"] * chunk, best["lag"]
    time = (np.maximum(starts, -lag) + np.minimum(starts + chunk, short.shape[1])) / 2
    if is_swapped:
        time, lag = time + lag, -lag
    verdict = _has_rival(nodes, path, chunk), float(best["gain"].sum())
    return Chain(time * frame, lag * frame, best["strength"], frame, chunk * frame, *verdict)
