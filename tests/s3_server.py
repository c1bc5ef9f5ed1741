"""A real S3 server on loopback: SeaweedFS, whose program is `weed`.

`python tests/s3_server.py` runs one until Ctrl-C, and prints the variables that reach it.
"""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import s3fs

KEY, SECRET = "tokenry-test-key", "tokenry-test-secret"
BUCKET = "tokens"
SERVICES = ("master", "volume", "filer", "s3")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class S3Server:
    def __init__(self, folder):
        self.folder = Path(folder)
        flags = [f"-{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")]
        self.ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        self.endpoint = f"http://127.0.0.1:{self.ports['-s3.port']}"
        # With all of these given, the client asks no other host for an address or a key.
        self.options = {
            "endpoint_url": self.endpoint,
            "key": KEY,
            "secret": SECRET,
            "client_kwargs": {"region_name": "us-east-1"},
            "config_kwargs": {"retries": {"max_attempts": 0}},
        }
        self.environment = {
            "FSSPEC_S3": json.dumps(self.options),
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        """Start it, or start it again on the same data and ports."""
        weed = shutil.which("weed")
        assert weed, "these tests need SeaweedFS's `weed` on PATH: run `make test-s3`"
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [weed, "server", "-s3", "-s3.config=s3.json", "-dir=.", "-volume.max=100"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"]
        command += ["-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0"]
        command += ["-master.volumeSizeLimitMB=256"]
        command += [f"{flag}={port}" for flag, port in self.ports.items()]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        try:
            self._wait_until_it_stores()
        except BaseException:
            self.kill()
            raise

    def _wait_until_it_stores(self):
        deadline = time.monotonic() + 120
        while True:
            assert self.process.poll() is None, (self.folder / "log").read_text()
            try:
                socket.create_connection(("127.0.0.1", self.ports["-s3.port"])).close()
                client = self.client()
                if not client.exists(BUCKET):
                    client.mkdir(BUCKET)
                client.pipe_file(f"{BUCKET}/ready", bytes(10_000))
                return
            except OSError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def client(self):
        client = s3fs.S3FileSystem(**self.options)
        client.invalidate_cache()
        return client

    def kill(self):
        self.process.kill()
        self.process.wait()


if __name__ == "__main__":
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with tempfile.TemporaryDirectory() as folder:
        server = S3Server(folder)
        server.start()
        print(f"export FSSPEC_S3='{server.environment['FSSPEC_S3']}'")
        print(
            f"# The bucket is s3://{BUCKET}. Ctrl-C stops the server and deletes its data.",
            flush=True,
        )
        try:
            server.process.wait()
        except KeyboardInterrupt:
            pass
        finally:
            server.kill()
