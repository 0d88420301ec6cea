"""Circular filtering of many float32 blocks at once, with one block in each lane.

An array holds `(time, BLOCKS)`. Its two halves are the real and the imaginary part of complex
signals, which a real filter does not mix. Every lane takes the same steps, so a butterfly needs no
shuffle, and the spectra can stay in bit-reversed order between the two transforms. For this one
job, that is several times as fast as a library's transform of each block.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from . import fft
from .lanes import REGISTER_LANES, Lanes, Value, load_like, register_zeros, store

_HALF = 2 * REGISTER_LANES
BLOCKS = 2 * _HALF
_IN_CACHE = 256  # times whose lanes fit the first-level cache

Complex = tuple[Value, Value]


@intrinsic
def block_zeros(typing: Any) -> Any:
    """A float32 zero for each of the BLOCKS."""
    lanes = Lanes(types.float32, BLOCKS)
    return lanes(), lambda context, *_: ir.Constant(context.get_value_type(lanes), None)


@intrinsic
def _transpose_square(typing: Any, source: Any, target: Any, row: Any, column: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(side: int, first: ir.Value, step: int, second: ir.Value) -> ir.Value:
            kind, index = signature.args[side], [builder.add(first, first.type(step)), second]
            array = context.make_array(kind)(context, builder, values[side])
            pointer = cgutils.get_item_pointer(
                context, builder, kind, array, index, boundscheck=context.enable_boundscheck
            )
            return builder.bitcast(pointer, ir.VectorType(ir.FloatType(), _HALF).as_pointer())

        i, j, middle = values[2], values[3], _HALF // 2
        rows = [builder.load(address(0, i, step, j), align=1) for step in range(_HALF)]
        order = [k // 2 + k % 2 * _HALF for k in range(BLOCKS)]
        masks = [ir.VectorType(cgutils.int32_t, _HALF)(order[k : k + _HALF]) for k in (0, _HALF)]
        # Each interleaving rotates the bits of (row, column) by one place.
        for _ in range(middle.bit_length()):
            pairs = zip(rows[:middle], rows[middle:], strict=True)
            rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
        for step, value in enumerate(rows):
            builder.store(value, address(1, j, step, i), align=1)

    return types.none(source, target, types.intp, types.intp), lower


@inline
def into_lanes(blocks: NDArray, out: NDArray) -> None:
    """Transpose `(BLOCKS, time)`, as far as `out` is long."""
    for time in range(0, len(out), _HALF):
        _transpose_square(blocks, out, 0, time)
        _transpose_square(blocks, out, _HALF, time)


@functools.cache
def roots_of_unity(size: int) -> NDArray:
    return np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64)


@functools.cache
def _bit_reversed(size: int) -> NDArray:
    return np.arange(size).reshape((2,) * (size.bit_length() - 1)).T.ravel()


def filter_spectra(weights: NDArray, size: int) -> NDArray:
    """What `dot_products` needs for each row of weights. The `size` is a power of two."""
    padded = np.zeros((len(weights), size), np.complex128)
    padded[:, : weights.shape[1]] = weights * (1 / size)
    return fft.forward(padded).take(_bit_reversed(size), axis=1).astype(np.complex64)


@inline
def _get(data: NDArray, time: int) -> Complex:
    like = register_zeros(data)
    return load_like(data, (time, 0), like), load_like(data, (time, _HALF), like)


@inline
def _put(data: NDArray, time: int, value: Complex) -> None:
    store(data, (time, 0), value[0])
    store(data, (time, _HALF), value[1])


@inline
def _butterfly(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inline
def _turned_butterfly(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    """a − ib and a + ib."""
    return (a[0] + b[1], a[1] - b[0]), (a[0] - b[1], a[1] + b[0])


@inline
def _times(a: Complex, w: complex) -> Complex:
    return a[0] * w.real - a[1] * w.imag, a[1] * w.real + a[0] * w.imag


@inline
def _times_conjugate(a: Complex, w: complex) -> Complex:
    return a[0] * w.real + a[1] * w.imag, a[1] * w.real - a[0] * w.imag


@kernel
def _split(data: NDArray, start: int, stop: int, span: int, roots: NDArray) -> None:
    """Two stages of decimation in frequency, on each `span` of times."""
    quarter, stride = span >> 2, len(roots) // span
    for first in range(start, stop, span):
        for j in range(quarter):
            i, k = first + j, j * stride
            a, c = _butterfly(_get(data, i), _get(data, i + 2 * quarter))
            b, d = _butterfly(_get(data, i + quarter), _get(data, i + 3 * quarter))
            (a, b), (c, d) = _butterfly(a, b), _turned_butterfly(c, d)
            _put(data, i, a)
            _put(data, i + quarter, _times(b, roots[np.uint64(2 * k)]))
            _put(data, i + 2 * quarter, _times(c, roots[np.uint64(k)]))
            _put(data, i + 3 * quarter, _times(d, roots[np.uint64(3 * k)]))


@inline
def _put_merged(
    data: NDArray, i: int, quarter: int, a: Complex, b: Complex, c: Complex, d: Complex
) -> None:
    (a, b), (c, d) = _butterfly(a, b), _butterfly(c, d)
    (a, c), (d, b) = _butterfly(a, c), _turned_butterfly(b, d)
    _put(data, i, a)
    _put(data, i + quarter, b)
    _put(data, i + 2 * quarter, c)
    _put(data, i + 3 * quarter, d)


@kernel
def _merge(data: NDArray, start: int, stop: int, span: int, roots: NDArray) -> None:
    """The reverse of `_split`, times four."""
    quarter, stride = span >> 2, len(roots) // span
    for first in range(start, stop, span):
        for j in range(quarter):
            i, k = first + j, j * stride
            b = _times_conjugate(_get(data, i + quarter), roots[np.uint64(2 * k)])
            c = _times_conjugate(_get(data, i + 2 * quarter), roots[np.uint64(k)])
            d = _times_conjugate(_get(data, i + 3 * quarter), roots[np.uint64(3 * k)])
            _put_merged(data, i, quarter, _get(data, i), b, c, d)


@inline
def _largest_power_of_four(size: int) -> int:
    return size if size & 0x5555555555555555 else size >> 1


@kernel
def transform(data: NDArray, roots: NDArray) -> None:
    """Turn the blocks into their spectra, in place."""
    size = len(data)
    span = _largest_power_of_four(size)
    for i in range(size - span):
        a, b = _butterfly(_get(data, i), _get(data, i + span))
        _put(data, i, a)
        _put(data, i + span, _times(b, roots[i]))
    while span > _IN_CACHE:
        _split(data, np.int64(0), size, span, roots)
        span >>= 2
    for start in range(0, size, span):
        part = span
        while part > 1:
            _split(data, start, start + span, part, roots)
            part >>= 2


@kernel
def dot_products(spectra: NDArray, weights: NDArray, roots: NDArray, out: NDArray) -> None:
    """Of one row of `filter_spectra` with each block, at every circular shift."""
    size = len(out)
    whole = _largest_power_of_four(size)
    span = min(whole, _IN_CACHE)
    for start in range(0, size, span):
        for i in range(start, start + span, 4):
            a = _times_conjugate(_get(spectra, i), weights[np.uint64(i)])
            b = _times_conjugate(_get(spectra, i + 1), weights[np.uint64(i + 1)])
            c = _times_conjugate(_get(spectra, i + 2), weights[np.uint64(i + 2)])
            d = _times_conjugate(_get(spectra, i + 3), weights[np.uint64(i + 3)])
            _put_merged(out, i, 1, a, b, c, d)
        part = np.int64(16)
        while part <= span:
            _merge(out, start, start + span, part, roots)
            part <<= 2
    while span < whole:
        span <<= 2
        _merge(out, np.int64(0), size, span, roots)
    for i in range(size - whole):
        a, b = _butterfly(_get(out, i), _times_conjugate(_get(out, i + whole), roots[i]))
        _put(out, i, a)
        _put(out, i + whole, b)
