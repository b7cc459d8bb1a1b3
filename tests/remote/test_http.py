"""Inputs on a web server, which has no folders and need not state a file's size."""

import gzip
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

import tensormill as tm
from support import cells

LOG = b"u,p\nann,x\n"


@pytest.fixture
def serve():
    """Publishes one file. Any other path gets a server error."""
    servers = []

    def serve(name, content, *, states_size=True):
        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                self.do_GET(has_body=False)

            def do_GET(self, has_body=True):
                if self.path != f"/data/{name}":
                    return self.send_error(500)
                first, _, last = self.headers.get("Range", "0-").removeprefix("bytes=").partition("-")
                body = content[int(first) : int(last or len(content)) + 1]
                self.send_response(206 if "Range" in self.headers else 200)
                if states_size:
                    self.send_header("Content-Length", str(len(body)))
                self.send_header("Content-Type", "application/octet-stream")
                self.end_headers()
                return self.wfile.write(body if has_body else b"")

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/data/{name}"

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_parquet_file_needs_nothing_beside_it(serve, tmp_path):
    pl.read_csv(LOG).write_parquet(stream := io.BytesIO())
    x = tm.ingest_table(serve("a.parquet", stream.getvalue()), tmp_path / "x.zarr", modes="u,p")
    assert cells(x) == {("ann", "x"): 1}


def test_only_a_compressed_file_can_do_without_its_size(serve, tmp_path):
    with pytest.raises(tm.InputError, match="does not state the size"):
        tm.ingest_table(serve("a.csv", LOG, states_size=False), tmp_path / "x.zarr", modes="u,p")
    url = serve("a.csv.gz", gzip.compress(LOG), states_size=False)
    assert cells(tm.ingest_table(url, tmp_path / "x.zarr", modes="u,p")) == {("ann", "x"): 1}
