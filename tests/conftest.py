import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.helpers")

from gpuprof.api import service  # noqa: E402
from tests.helpers import Project  # noqa: E402

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), derandomize=False, max_examples=20_000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    os.environ["GPUPROF_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def adapter(_own_data_folder):
    """With no adapter this raises, and so fails the tests."""
    return service.shared_engine().submit(lambda job: job.engine.worker("").open(job)).wait()


@pytest.fixture(scope="session")
def bench():
    """The worker's bench in this process, for tests that look inside it."""
    from benchmarks.plain import open_bench

    return open_bench()


@pytest.fixture(scope="session")
def _ssh_server(tmp_path_factory):
    from tests.servers import SshServer

    server = SshServer(tmp_path_factory.mktemp("ssh"))
    yield server
    server.close()


@pytest.fixture
def ssh(_ssh_server, monkeypatch):
    monkeypatch.setenv("GPUPROF_SSH", _ssh_server.command)
    return _ssh_server
