"""A PostgreSQL server of the tests' own, on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest

PASSWORD = "s3cret-word"


class Server:
    def __init__(self):
        self._programs = Path(os.environ.get("ROVER_POSTGRES_BIN") or os.devnull)
        if not (self._programs / "initdb").exists():
            pytest.skip("no PostgreSQL with pgvector: set ROVER_POSTGRES_BIN to its programs")
        self._folder = Path(tempfile.mkdtemp())
        # The server refuses to run as root.
        self._user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        os.chown(self._folder, self._user or -1, -1)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        (self._folder / "password").write_text(PASSWORD)
        self._run(
            "initdb",
            "-U",
            "rover",
            "-A",
            "password",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-sync",
        )
        self.control("start")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, stdout=subprocess.DEVNULL, check=True
        )

    def control(self, action, mode="fast"):
        settings = f"-h 127.0.0.1 -p {self.port} -k {self._folder}"
        self._run("pg_ctl", action, "-w", "-m", mode, "-l", "log", "-o", settings)

    def new_url(self):
        base, name = f"postgresql://rover:{PASSWORD}@127.0.0.1:{self.port}", f"m{uuid.uuid4().hex}"
        with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{base}/{name}"

    def close(self):
        self.control("stop", "immediate")
        shutil.rmtree(self._folder)
