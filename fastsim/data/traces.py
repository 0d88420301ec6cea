"""ObsPy's traces, put on one clock."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from .lazy import Resampled
from .numbers import as_numbers
from .recording import Recording
from .stamps import EvenTimes


def is_trace(data: Any) -> bool:
    return hasattr(data, "stats") and hasattr(data.stats, "starttime")


def is_stream(data: Any) -> bool:
    is_list = isinstance(data, list | tuple) and len(data) > 0 and is_trace(data[0])
    return is_list or hasattr(data, "traces")


def by_channel(stream: Sequence[Any]) -> dict[str, list[Any]]:
    """The traces of each channel. Those of one id follow each other, with gaps between them."""
    ids = [trace.id for trace in stream]
    keys = list(ids)
    latest: dict[str, Any] = {}  # each channel's trace that ends last so far
    for at in sorted(range(len(ids)), key=lambda at: stream[at].stats.starttime.ns):
        trace = stream[at]
        while keys[at] in latest and _are_two_signals(latest[keys[at]], trace):
            keys[at] += "+"
        last = latest.get(keys[at], trace)
        latest[keys[at]] = max(last, trace, key=lambda each: each.stats.endtime.ns)
    channels: dict[str, list[Any]] = defaultdict(list)
    for key, trace in zip(keys, stream, strict=True):
        channels[key].append(trace)
    return channels


def _are_two_signals(earlier: Any, later: Any) -> bool:
    """Whether traces of one id lie mostly on top of each other, and are not one sent twice."""
    if _overlap(earlier, later) <= 0.5:
        return False
    skip = round((later.stats.starttime - earlier.stats.starttime) * earlier.stats.sampling_rate)
    shared = earlier.data[skip : skip + len(later.data)]
    is_anonymous = not earlier.id.strip(".")
    return is_anonymous or not np.ma.allequal(shared, later.data[: len(shared)])


def _overlap(a: Any, b: Any) -> float:
    """The share of the longer trace's time that both cover."""
    a, b = a.stats, b.stats
    shared = min(a.endtime.ns, b.endtime.ns) - max(a.starttime.ns, b.starttime.ns)
    return shared / max(a.endtime.ns - a.starttime.ns, b.endtime.ns - b.starttime.ns, 1)


def _samples(trace: Any, rate: float, name: str) -> NDArray:
    """The trace's samples at `rate`, up to the time of its last. Masked ones are NaN."""
    samples = as_numbers(trace.data, f"Trace {trace.id} of {name}")
    if np.ma.is_masked(samples):
        samples = np.ma.filled(samples.astype(np.result_type(samples, np.float32)), np.nan)
    samples, ratio = np.ma.getdata(samples), rate / trace.stats.sampling_rate
    if (ratio - 1) * len(samples) < 0.5:
        return samples
    return Resampled(samples, ratio)[: math.floor((len(samples) - 1) * ratio + 1e-6) + 1]


def from_stream(stream: Sequence[Any], name: str) -> Recording:
    """One channel for each id, at the highest rate. Each trace starts at its nearest sample."""
    traces = [trace for trace in stream if len(trace.data)]
    if not traces:
        raise ValueError(f"{name} is empty: it has no samples.")
    rates = [trace.stats.sampling_rate for trace in traces]
    if min(rates) <= 0:
        raise ValueError(f"Trace {traces[int(np.argmin(rates))].id} of {name} has no rate.")
    rate = max(rates)
    origin = min(t.stats.starttime.ns for t in traces if t.stats.sampling_rate == rate)
    channels, pieces = by_channel(traces), []
    skews: dict[str, float] = {}
    for row, (channel, members) in enumerate(channels.items()):
        for trace in members:
            start = (trace.stats.starttime.ns - origin) * rate / 1e9
            pieces.append((row, round(start), _samples(trace, rate, name)))
            skews.setdefault(channel, start - round(start))
    starts = np.array([start for _, start, _ in pieces])
    stops = starts + [len(samples) for _, _, samples in pieces]
    # Traces of several rates that were cut at one time differ by less than the slowest one's step.
    slack = rate / min(rates)
    first = int(starts[starts < starts.min() + slack].max())
    length = max(int(stops[stops > stops.max() - slack].min()) - first, 1)
    dtype = np.result_type(*{samples.dtype for _, _, samples in pieces})
    is_full = len(pieces) == len(channels) and starts.max() <= first <= stops.min() - length
    if is_full and len(pieces) == 1:
        data = pieces[0][2][None]
    else:
        data = checks.allocate(
            (len(channels), length),
            dtype if is_full else np.result_type(dtype, np.float32),
            f"The traces of {name} lie {length / rate:,.0f} s apart. Pass them one at a time.",
        )
        if not is_full:
            data[...] = np.nan
        for row, start, samples in pieces:
            inside = samples[max(first - start, 0) : max(first + length - start, 0)]
            data[row, max(start - first, 0) :][: len(inside)] = inside
    start_time = np.datetime64(origin + round(first * 1e9 / rate), "ns")
    time = EvenTimes(start_time, rate, length, skews)
    return Recording(data, rate, tuple(channels), time, zone="UTC").squeezed()
