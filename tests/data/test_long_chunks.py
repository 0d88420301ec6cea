"""Chunks too long to keep in memory are unpacked once, onto the disk."""

import collections

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import fastsim as fs
from fastsim.data import storage

SERIES = np.random.default_rng(0).standard_normal((9, 20_000)).cumsum(axis=1)
QUERY = SERIES[:, 7000:7040]


@pytest.fixture(autouse=True)
def small_cache(monkeypatch, force):
    monkeypatch.setattr(storage, "_CACHE_BYTES", 100_000)
    monkeypatch.setattr(storage, "_BLOCK_BYTES", 10_000)
    force(tile_length=1 << 14)


class Counted:
    def __init__(self, data, chunks):
        self.data, self.shape, self.dtype, self.chunks = data, data.shape, data.dtype, chunks
        self.reads = collections.Counter()

    def __getitem__(self, index):
        which = np.indices(self.shape)[:, index[0], index[1]].reshape(2, -1).T // self.chunks
        self.reads.update(set(map(tuple, which.tolist())))
        return self.data[index]


@pytest.mark.parametrize("chunks", [(1, 20_000), (2, 12_000), (9, 30_000)])
def test_each_chunk_is_unpacked_once(chunks):
    masked = np.ma.array((100 * SERIES).astype(np.int32))
    masked[4, 7010] = np.ma.masked
    stored = Counted(masked, chunks)
    assert_array_equal(fs.profile(100 * QUERY, stored), fs.profile(100 * QUERY, masked))
    assert set(stored.reads.values()) == {1}


def test_zarr_in_either_order_and_through_load(tmp_path):
    expected = fs.search(QUERY, SERIES, k=5).start
    zarr.create_array(tmp_path / "wide.zarr", data=SERIES, chunks=(1, 20_000))
    tall = zarr.create_array(tmp_path / "tall.zarr", data=SERIES.T, chunks=(20_000, 1))
    for stored in fs.transposed(tall), fs.load(tmp_path / "wide.zarr"):
        assert_array_equal(fs.search(QUERY, stored, k=5).start, expected)
    group = zarr.create_group(tmp_path / "group.zarr")
    for name, row in zip("abcdefghi", SERIES, strict=True):
        group.create_array(name, data=row, chunks=(20_000,))
    joined = fs.load(tmp_path / "group.zarr", column=list("abcdefghi"))
    assert_array_equal(fs.search(QUERY, joined, k=5).start, expected)
