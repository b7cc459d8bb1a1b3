import os
import re
import subprocess
import uuid
from types import SimpleNamespace

import numpy as np
import pytest
from s3fs import S3FileSystem
from tests.remote.processes import RECIPES, free_port, running, s3_server, wait_for

from support import local_cluster
from tensormill.cli.main import invoke


@pytest.fixture(scope="session", autouse=True)
def s3_port(tmp_path_factory):
    """Points this process, and every one that it starts, at loopback and away from any real account."""
    port = free_port()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "dummy-key-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-hunter2",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "FSSPEC_CONFIG_DIR": str(tmp_path_factory.mktemp("fsspec")),
            "no_proxy": "*",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setattr("fsspec.config.conf", {})
        yield port


@pytest.fixture(scope="session")
def server_log(s3_port, tmp_path_factory):
    log = tmp_path_factory.mktemp("s3") / "log"
    with running(s3_server("127.0.0.1", s3_port), log):
        wait_for(log, "Running on")
        yield log


@pytest.fixture
def s3(server_log):
    """Another party's view of the server, which shares no cache with the code under test."""
    return S3FileSystem(skip_instance_cache=True, use_listings_cache=False)


@pytest.fixture
def bucket(s3):
    s3.mkdir(name := f"b-{uuid.uuid4().hex[:12]}")
    return f"s3://{name}"


@pytest.fixture
def requests(server_log):
    """Gives (method, path, status) of what the server has answered since the last call."""
    with server_log.open() as log:
        log.read()
        yield lambda: re.findall(r"(GET|HEAD|PUT|POST|DELETE) (\S+) HTTP\S+ (\d+)", log.read())


@pytest.fixture(scope="session")
def cluster(s3_port):
    """Workers of our own, since those of other tests may have begun without the endpoint."""
    with local_cluster(forked=False) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls") / "certificates"
    subprocess.run([RECIPES / "certificates.sh", folder], check=True, capture_output=True)
    return folder


@pytest.fixture
def log_file(tmp_path):
    rows = np.random.default_rng(0).integers(0, [20, 15, 10], (300, 3))
    (file := tmp_path / "log.csv").write_text("a,b,c\n" + "".join(f"a{a},b{b},c{c}\n" for a, b, c in rows))
    return file


@pytest.fixture
def cli(capfd):
    def run(line):
        code = invoke(line.split())
        return SimpleNamespace(code=code, text="".join(capfd.readouterr()))

    return run
