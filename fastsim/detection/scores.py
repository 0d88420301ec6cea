"""The scores of a bank of templates in one tile of a series: all roughly, and a few exactly.

What depends only on the series, which is each block's spectrum and each window's gain, is computed
once for the bank. A trace then costs one inverse FFT.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..data import gaps
from ..data.series import Series
from ..fast.products.overlap_save import Blocking
from ..runtime import tiling
from ..runtime.scratch import Scratch
from ..simd import sliding
from ..simd.lane_fft import BLOCKS
from ..simd.lanes import LANES, whole_lanes
from . import kernels
from .spectra import BATCH, Channel, Filter, InLanes, InRows, rounding
from .templates import Template, Traces

# Lanes hold BLOCKS blocks of every channel at once. They pay if a quarter of them are filled, and
# must keep within this size of block and this many tiles' worth of samples.
_FEWEST_IN_LANES, _LARGEST_IN_LANES, _MOST_TILES_IN_LANES = BLOCKS // 4, 1 << 14, 64


class Bank:
    """Templates that go over a series together."""

    def __init__(self, filters: Sequence[Filter]) -> None:
        self.reach = max(each.template.reach for each in filters)
        self.least_reach = min(each.template.reach for each in filters)
        self.channels: dict[int, set[int]] = {}
        """For each length of trace, the channels that meet one."""
        self.last_offsets: dict[int, int] = {}
        for traces in (traces for each in filters for traces in each.template.groups):
            self.channels.setdefault(traces.length, set()).update(traces.channels.tolist())
            last = max(self.last_offsets.get(traces.length, 0), int(traces.offsets.max()))
            self.last_offsets[traces.length] = last

        # Short traces get long blocks too, or a set of lanes would make too small a tile.
        longest = max(self.channels)
        size = 1 << (max(4 * longest, tiling.TILE_LENGTH // 128, 128) - 1).bit_length()
        windows = size - longest + 1
        self.blocking = Blocking(size, windows - windows % whole_lanes(1))

    def tile_length(self, channels: int) -> int:
        """How many starts go in a tile: with their offsets, a set of lanes or whole batches."""
        size, hop = self.blocking
        in_lanes = BLOCKS * hop - max(self.last_offsets.values())
        is_small = channels * BLOCKS * hop <= _MOST_TILES_IN_LANES * tiling.TILE_LENGTH
        if is_small and size <= _LARGEST_IN_LANES and in_lanes >= _FEWEST_IN_LANES * hop:
            return in_lanes
        blocks = -(-tiling.tile_length(0, channels, max(hop, self.reach // 4)) // hop)
        if blocks > BATCH // 2:
            blocks += -blocks % BATCH
        return (blocks - 1) * hop + 1


class _Windows:
    """The windows of one length in a tile, ready for any trace.

    Each channel is held in float32 if that keeps the error of r within the `tolerance`, and else in
    float64. Windows for which even that fails, as beside a vast spike, are left to the definition.
    """

    def __init__(
        self,
        rows: NDArray,
        length: int,
        count: int,
        blocking: Blocking,
        tolerance: float,
        scratch: Scratch,
        slot: int,
    ) -> None:
        self._rows, self._length, self._count, self._tolerance = rows, length, count, tolerance
        self._blocking, self._blocks = blocking, -(-count // blocking.hop)
        self._scratch, self.slot = scratch, slot
        self.layouts: dict[type, InRows | InLanes] = {}
        self.errors = np.zeros(len(rows))
        """A bound on the error of each channel's r."""
        self.is_all_live = np.zeros(len(rows), bool)
        self.live: dict[int, NDArray] = {}
        """For channels that are live only in parts, which windows are."""
        self.loose: dict[int, NDArray] = {}
        """The windows that are left to the definition, by channel."""

    def _layout(self, precision: type) -> InRows | InLanes:
        if precision not in self.layouts:
            channels, blocking, place = len(self._rows), self._blocking, (self._scratch, self.slot)
            fits = _FEWEST_IN_LANES <= self._blocks <= BLOCKS and blocking.size <= _LARGEST_IN_LANES
            self.layouts[precision] = (
                InLanes(channels, blocking, *place)
                if fits and precision is np.float32
                else InRows((channels, self._blocks), blocking, precision, *place)
            )
        return self.layouts[precision]

    def _bridged(self, channel: int, span: int) -> tuple[NDArray, NDArray]:
        """The channel with no gaps and padded for `span` windows, and those that do not count."""
        scratch, length, (size, hop) = self._scratch, self._length, self._blocking
        row = scratch.array("channel", (1, whole_lanes(span + size - hop + 2 * LANES)))
        source = self._rows[channel, : row.shape[1]]
        row[0, : len(source)], row[0, len(source) :] = source, source[-1]
        blocked = scratch.array("blocked", (span,), bool)
        if gaps.has_gaps(row):
            gaps_before = scratch.array("gaps", (row.shape[1] + 1,), np.int64)
            gaps.bridge_gaps(row, gaps_before)
            gaps.mark_touched(gaps_before, length, blocked)
        else:
            blocked[:] = False
        blocked[self._count :] = True
        return row, blocked

    def prepare(self, channel: int) -> None:
        scratch, length, (size, hop) = self._scratch, self._length, self._blocking
        span = whole_lanes(self._blocks * hop)
        row, blocked = self._bridged(channel, span)
        planes = scratch.array("window statistics", (sliding.STATISTICS, 1, span))
        sliding.sum_deviations(row, length, planes)
        sliding.finish_statistics(row, length, 1, True, planes)
        means, norms = np.empty((2, self._blocks))
        kernels.block_levels(row[0], size, hop, means, norms)
        gains = scratch.array("gains", (self._blocks, hop))
        scales, conditions = planes[sliding.SCALE, 0], planes[sliding.CONDITION, 0]
        worst, condition, dead = kernels.window_gains(
            scales, conditions, blocked, norms / math.sqrt(length), gains
        )
        if dead == gains.size:
            return
        precision = (
            np.float32 if worst * rounding(size, np.float32) <= self._tolerance else np.float64
        )
        most = self._tolerance / rounding(size, precision)
        if worst > most:
            self.loose[channel] = np.flatnonzero(gains > most)
            gains.flat[self.loose[channel]], worst = 0, most
        if dead == gains.size - self._count and channel not in self.loose:
            self.is_all_live[channel] = True
        else:
            self.live[channel] = gains.ravel() > 0
        # The gains, and the exact scores too, err by the rounding of a window's sums.
        sums_error = sliding.rounding(length) * (condition + 4)
        self.errors[channel] = worst * rounding(size, precision) + sums_error
        self._layout(precision).hold(channel, Channel(row[0], means, norms, gains))


class Scores:
    """The scores of a bank at the starts from `start` to `stop`, which count from 0 here."""

    def __init__(
        self, bank: Bank, series: Series, start: int, stop: int, tolerance: float, scratch: Scratch
    ) -> None:
        self._bank, self._count, self._tolerance = bank, stop - start, tolerance
        end = min(stop + bank.reach - 1, series.length)
        self._rows = series.read(start, end, scratch.array("rows", (series.rows, end - start)))
        self._holes = series.holes and series.holes.within(start, end)
        self._scratch = scratch
        self._windows: dict[int, _Windows] = {}

    def _windows_for(self, template: Template) -> list[_Windows]:
        """Only the last template's are kept, so those of the same lengths should come in a row."""
        lengths = [traces.length for traces in template.groups]
        kept = self._windows = {key: self._windows[key] for key in self._windows.keys() & lengths}
        for length in lengths:
            if length not in kept:
                slot = min(set(range(len(lengths))) - {each.slot for each in kept.values()})
                count = self._count + self._bank.last_offsets[length]
                count = min(count, self._rows.shape[1] - length + 1)
                settings = self._bank.blocking, self._tolerance, self._scratch, slot
                windows = _Windows(self._rows, length, count, *settings)
                for channel in self._bank.channels[length]:
                    windows.prepare(channel)
                kept[length] = windows
        return [kept[length] for length in lengths]

    def rough(self, each: Filter) -> tuple[NDArray, float]:
        """The scores, in a scratch array and NaN where no channel is live, and their error."""
        template = each.template
        count = min(self._count, self._rows.shape[1] - template.reach + 1)
        if count <= 0:
            return np.empty(0), 0.0
        scores = self._scratch.array("scores", (self._count,))[:count]
        scores[:] = 0
        groups, error = list(zip(template.groups, self._windows_for(template), strict=True)), 0.0
        is_all_live = any(windows.is_all_live[traces.channels].any() for traces, windows in groups)
        live = None if is_all_live else np.zeros(count, bool)
        for traces, windows in groups:
            for layout in windows.layouts.values():
                layout.add_correlations(each, traces, scores)
                error += len(traces.channels) * float(
                    np.finfo(layout.precision).eps
                )  # of their sum
            error += float(traces.weights @ windows.errors[traces.channels]) / each.total_weight
            if windows.loose or live is not None:
                self._add_the_rest(traces, windows, each.total_weight, scores, live)
        if live is not None:
            scores[~live] = np.nan
        if self._holes:
            scores[self._holes.spanned(template.reach, count)] = np.nan
        return scores, error

    def _add_the_rest(
        self, traces: Traces, windows: _Windows, total: float, scores: NDArray, live: NDArray | None
    ) -> None:
        """Add the loose windows to `scores`, and mark the starts that are `live`."""
        for at, (channel, offset) in enumerate(zip(traces.channels, traces.offsets, strict=True)):
            if live is not None and channel in windows.live:
                live |= windows.live[channel][offset : offset + len(live)]
            if channel in windows.loose:
                starts = windows.loose[channel] - offset
                starts = starts[(starts >= 0) & (starts < len(scores))]
                sums, counts = self._sums([traces.take(slice(at, at + 1))], starts)
                scores[starts] += sums / total
                if live is not None:
                    live[starts] |= counts > 0

    def _sums(self, groups: Sequence[Traces], starts: NDArray) -> tuple[NDArray, NDArray]:
        totals, live = np.zeros(len(starts)), np.zeros(len(starts), np.int64)
        for traces in groups:
            work = self._scratch.array("window", (1, 1, traces.length))
            kernels.add_exact(self._rows, starts, *traces, work, totals, live)
        return totals, live

    def exact(self, each: Filter, starts: NDArray) -> tuple[NDArray, NDArray]:
        """The scores at `starts` by the definition, and how many channels are live at each."""
        totals, live = self._sums(each.template.groups, starts)
        return totals / each.total_weight, live
