"""A PostgreSQL server and a PgBouncer of the tests' own, on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import pytest

PASSWORD = "s3cret-word"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _unprivileged_user():
    """Neither server runs as root."""
    return pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None


def _folder_of(user):
    folder = Path(tempfile.mkdtemp())
    os.chown(folder, user or -1, -1)
    return folder


def run_sql(url, statement):
    """In a connection of its own. Returns the rows, if there are any."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


class Server:
    def __init__(self):
        self._programs = Path(os.environ.get("ROVER_POSTGRES_BIN") or os.devnull)
        if not (self._programs / "initdb").exists():
            pytest.skip("no PostgreSQL with pgvector: set ROVER_POSTGRES_BIN to its programs")
        self._user = _unprivileged_user()
        self._folder = _folder_of(self._user)
        self.port = free_port()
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
        settings = f"-h 127.0.0.1 -p {self.port} -k {self._folder} -c fsync=off"
        self._run("pg_ctl", action, "-w", "-m", mode, "-l", "log", "-o", settings)

    def new_url(self):
        base = f"postgresql://rover:{PASSWORD}@127.0.0.1:{self.port}"
        name = f"m{uuid.uuid4().hex}"
        with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{base}/{name}"

    def close(self):
        self.control("stop", "immediate")
        shutil.rmtree(self._folder)


class Pooler:
    """PgBouncer in transaction mode, before `server`. Each database has `sessions` to share."""

    def __init__(self, server, sessions=1):
        places = [os.environ["ROVER_POSTGRES_BIN"], os.environ["PATH"], "/usr/sbin"]
        program = shutil.which("pgbouncer", path=os.pathsep.join(places))
        if program is None:
            pytest.skip("no PgBouncer: put pgbouncer on PATH")
        user = _unprivileged_user()
        self._folder = _folder_of(user)
        self._server = server
        self.port = free_port()
        # Not the role rover, for which PostgreSQL itself puts the schema of that name first.
        self._role = f"app{uuid.uuid4().hex}"
        run_sql(server.new_url(), f"CREATE ROLE {self._role} SUPERUSER LOGIN PASSWORD '{PASSWORD}'")
        (self._folder / "users").write_text(f'"{self._role}" "{PASSWORD}"\n')
        (self._folder / "pgbouncer.ini").write_text(self._configuration(program, sessions))
        self._process = subprocess.Popen(
            [program, "--quiet", "pgbouncer.ini"], cwd=self._folder, user=user
        )
        self._wait_until_listening()

    def _configuration(self, program, sessions):
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={self._server.port}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = plain",
            "auth_file = users",
            "pool_mode = transaction",
            f"default_pool_size = {sessions}",
            # Sessions take turns, so that a client does not keep meeting the same one.
            "server_round_robin = 1",
            "server_login_retry = 1",
        ]
        # Newer versions can carry prepared statements between sessions. Many poolers do not.
        printed = subprocess.check_output([program, "--version"], text=True)
        version = tuple(int(part) for part in printed.split()[1].split(".")[:2])
        if version >= (1, 21):
            lines.append("max_prepared_statements = 0")
        return "\n".join(lines) + "\n"

    def _wait_until_listening(self):
        while self._process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.02)
        pytest.fail("PgBouncer did not start")

    def new_url(self):
        database = self._server.new_url().rpartition("/")[2]
        return f"postgresql://{self._role}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)
