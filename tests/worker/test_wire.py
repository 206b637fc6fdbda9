import io
import math
import os

import msgspec
import numpy as np
import pytest

import gpuprof
from gpuprof.api import service
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker import messages
from gpuprof.worker.wire import Receiver, Sender
from tests.helpers import DOUBLE_MANIFEST, KERNELS, ROOT, Project, assert_passes, checked


class Parcel(msgspec.Struct):
    arrays: list[Data]
    number: int | float = 0
    text: str = ""


def test_any_array_number_and_name_arrives_as_it_left():
    records = np.ones(3, [("at", "<f4", (3,)), ("id", [("low", "u1"), ("high", ">u4")])])
    arrays = [records, np.arange(6.0).reshape(2, 3).T, np.array(7, np.float16), np.zeros((0, 2)), np.array([True])]
    stream = io.BytesIO()
    sender = Sender(stream, remember=True)
    for number in (2**100, math.inf):
        sender.send(Parcel(arrays, number, "caf\udce9"))
    stream.seek(0)
    receiver = Receiver(stream)
    for number in (2**100, math.inf):
        parcel = receiver.receive().decode(Parcel)
        assert (parcel.number, parcel.text) == (number, "caf\udce9")
        assert [(a.dtype, a.shape, a.tobytes()) for a in parcel.arrays] == [
            (a.dtype, a.shape, a.tobytes()) for a in arrays
        ]
    with pytest.raises(EOFError):
        receiver.receive()


def test_an_array_travels_once_until_it_is_forgotten():
    stream, array = io.BytesIO(), np.ones(10_000)
    sender = Sender(stream, remember=True)
    for sent in (array, array, array.copy()):
        sender.send(Parcel([sent]))
    assert stream.tell() // array.nbytes == 1
    sender.forget()
    sender.send(Parcel([array]))
    assert stream.tell() // array.nbytes == 2


def test_an_array_that_is_changed_between_runs_is_sent_again(project):
    x = np.ones(100, np.float32)
    for value in (1, 5):
        x[:] = value
        assert_passes(project.kernel(), inputs={"x": x}, save_outputs=project.folder / "out")
        assert np.load(project.folder / "out" / "y.npy")[0] == 2 * value


def test_a_kernel_runs_from_a_folder_whose_name_is_not_unicode(tmp_path):
    project = Project(tmp_path / os.fsdecode(b"caf\xe9"))
    assert_passes(project.kernel(manifest=DOUBLE_MANIFEST.replace("n = 100", f"n = 100, big = {2**70}")))


def test_a_worker_of_another_version_is_refused(monkeypatch):
    service.shared_engine().submit(lambda job: job.engine.worker("").close()).wait()
    monkeypatch.setattr(messages, "HELLO", messages.Hello(messages.PROTOCOL + 1, "9"))
    with pytest.raises(gpuprof.DeviceError, match="start it again"):
        checked(KERNELS / "saxpy.toml")


def test_nothing_is_pickled():
    assert [p.name for p in (ROOT / "gpuprof").rglob("*.py") if "import pickle" in p.read_text(encoding="utf-8")] == []


def test_a_number_in_an_array_is_a_param_and_a_mask_is_refused(project):
    assert checked(project.kernel(), params={"n": np.array(64)}).params == {"n": 64}
    with pytest.raises(gpuprof.Error, match="has masked values"):
        checked(project.kernel(), inputs={"x": np.ma.masked_greater(np.arange(100.0), 5)})
