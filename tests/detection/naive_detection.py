"""The matched filter by its definition. It shares no code with the package."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal


def unit(rows):
    """Rows with a mean of 0 and a norm of 1, or of NaN if they are flat or have a gap."""
    with np.errstate(all="ignore"):
        rows = rows.astype(np.longdouble) - rows[..., :1]
        rows /= np.abs(rows).max(axis=-1, keepdims=True)
        rows -= rows.mean(axis=-1, keepdims=True)
        return rows / np.sqrt((rows**2).sum(axis=-1, keepdims=True))


def scores(traces, series):
    """The score and the live channels at each start, for (channel, offset, weight, samples)."""
    traces = [each for each in traces if each[2] and np.isfinite(unit(each[3])).all()]
    count = series.shape[1] - max(offset + len(x) for _, offset, _, x in traces) + 1
    total, live = np.zeros(count), np.zeros(count, int)
    for channel, offset, weight, x in traces:
        windows = sliding_window_view(series[channel], len(x))[offset : offset + count]
        r = (unit(windows) @ unit(x)).astype(float)
        total += weight * np.nan_to_num(r)
        live += np.isfinite(r)
    return total / sum(each[2] for each in traces), live


def picks(score, live, threshold, exclusion):
    free, found = (live > 0) & (score >= threshold), []
    for start in np.argsort(-score, kind="stable"):
        if free[start]:
            found.append(start)
            free[max(start - exclusion + 1, 0) : start + exclusion] = False
    return sorted(found)


def as_traces(template, offsets=None, weights=None):
    template = np.atleast_2d(template)
    offsets = [0] * len(template) if offsets is None else offsets
    weights = [1] * len(template) if weights is None else weights
    return list(zip(range(len(template)), offsets, weights, template, strict=True))


def check(found, bank, series, *, mad=8, threshold=None, exclusion=None):
    """That `found` is right for a `bank` of lists of traces."""
    assert_array_equal(np.lexsort((found.template, found.start)), np.arange(len(found)))
    assert_array_equal(found.threshold, found.thresholds[found.template])
    for index, traces in enumerate(bank):
        score, live = scores(traces, np.atleast_2d(series))
        bar, own = found.thresholds[index], found.template == index
        if threshold is not None:
            assert bar == threshold
        elif live.any():
            median = np.median(score[live > 0])
            deviation = np.median(np.abs(score[live > 0] - median))
            assert abs(bar - median - mad * deviation) <= 0.01 * (1 + mad) * deviation + 1e-11
        else:
            assert np.isnan(bar)
        apart = exclusion or (max(len(each[3]) for each in traces) + 1) // 2
        assert found.start[own].tolist() == picks(score, live, bar, apart)
        assert_allclose(found.score[own], score[found.start[own]], rtol=0, atol=1e-13)
        assert_array_equal(found.channels[own], live[found.start[own]])
