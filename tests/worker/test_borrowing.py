from pathlib import Path

import pytest

from gpuprof.errors import Error
from gpuprof.worker.borrowing import BorrowedDisk, Brought


def test_a_path_is_asked_about_once_until_it_is_forgotten_unless_that_failed(tmp_path):
    asked = []

    def bring(wants):
        asked.extend(want.path for want in wants)
        return Brought(error="too large" if wants[0].path == "/big" else "")

    disk = BorrowedDisk(tmp_path, bring)
    assert {disk.here(Path(name)) for name in ("/a/k", "/a/k", "/a/b/../k", tmp_path / "a/k")} == {tmp_path / "a/k"}
    disk.forget()
    disk.here(Path("/a/k"))
    for _ in range(2):
        with pytest.raises(Error, match="too large"):
            disk.here(Path("/big"))
    assert asked == ["/a/k", "/a/k", "/big", "/big"]
