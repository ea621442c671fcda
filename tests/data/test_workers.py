"""Samples that stay on disk reach workers that are spawned, as on macOS and Windows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from torch.utils.data import DataLoader

from pde_nn.data import hold_out, images, load_dataset
from tests.data.files import save_classes

PIXELS = np.random.default_rng(0).integers(0, 256, (400, 16, 16, 3), dtype=np.uint8)
Y = np.arange(400) % 2


@pytest.fixture
def mapped(tmp_path):
    np.save(tmp_path / "x.npy", PIXELS)
    return np.load(tmp_path / "x.npy", mmap_mode="r")


def test_a_spawned_worker_reads_every_kind_of_samples(tmp_path, mapped, monkeypatch):
    monkeypatch.setattr(images, "MEMORY_BYTES", 0)
    sources = [
        load_dataset((mapped, Y)),
        load_dataset((mapped, Y), size=8),
        load_dataset(list(zip(PIXELS[:8], Y, strict=False))),
        load_dataset(save_classes(tmp_path / "pets", count=4)),
    ]
    kinds = [d.train.x for data in sources for d in (data, hold_out(data, 0.25, 0))]
    # One worker serves them all, since each takes seconds to start.
    loader = DataLoader(
        Batches(kinds), batch_size=None, num_workers=1, multiprocessing_context="spawn"
    )
    for found, x in zip(loader, kinds, strict=True):
        assert_array_equal(found, x[np.array([3, 0])])


class Batches(list):
    def __getitem__(self, place):
        return super().__getitem__(place)[np.array([3, 0])]


@pytest.mark.parametrize("view", [np.s_[:], np.s_[7:300], np.s_[::-2, 2:10]])
def test_a_memory_map_is_sent_as_its_place_in_the_file(mapped, view):
    data = load_dataset((mapped[view], Y[: len(mapped[view])]))
    for x in (data.train.x, hold_out(data, 0.1, 0).train.x):
        sent = pickle.dumps(x)
        assert len(sent) < 5000
        assert_array_equal(pickle.loads(sent)[:], x[:])


def test_changes_to_a_map_that_its_file_lacks_are_sent_too(tmp_path, mapped):
    private = np.load(tmp_path / "x.npy", mmap_mode="c")
    private[0] = 7
    assert (pickle.loads(pickle.dumps(load_dataset((private, Y)).train.x))[0] == 7).all()
