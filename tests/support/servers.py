"""PostgreSQL, PgBouncer and nginx, for the tests that stop and start them."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support.processes import ROOT, free_port
from tests.support.waiting import until


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on the path")


class Postgres:
    def __init__(self):
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._user = "postgres" if os.getuid() == 0 else None  # it refuses to run as root

    def __enter__(self):
        program("initdb")
        self.folder = Path(tempfile.mkdtemp())
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--auth", "trust", "--encoding", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        self.crash(check=False)
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -k {self.folder} -h 127.0.0.1 -N 300"
        self._run("pg_ctl", "start", "--log", self.folder / "log", "--options", options)

    def crash(self, check=True):
        """With no checkpoint, so the next start recovers from the log."""
        self._run("pg_ctl", "stop", "--mode", "immediate", check=check)

    def _run(self, *command, check=True):
        command = [*command, "--pgdata", self.folder / "data"]
        subprocess.run(
            command, user=self._user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL
        )


@contextmanager
def pgbouncer(url, mode="session", **settings):
    """Gives that database's URL through it. It knows no other database, and no other user."""
    direct, port = sa.make_url(url), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (users := Path(folder, "users")).write_text(f'"{direct.username}" "{direct.password}"')
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        settings |= {"pool_mode": mode, "auth_type": "scram-sha-256", "auth_file": users}
        lines = ["[databases]", f"{direct.database} = host={direct.host} port={direct.port}"]
        lines += ["[pgbouncer]", *(f"{name} = {value}" for name, value in settings.items())]
        (file := Path(folder, "pgbouncer.ini")).write_text("\n".join(lines))
        user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
        with (
            (log := Path(folder, "log")).open("w") as out,
            subprocess.Popen([program("pgbouncer"), file], user=user, stderr=out) as server,
        ):
            try:
                until(lambda: "process up" in log.read_text())
                yield direct.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
            finally:
                server.kill()


@contextmanager
def nginx(folder, port, gateways):
    """On deploy/nginx.conf, with these URLs in place of what Docker's DNS would give."""
    text = (ROOT / "deploy/nginx.conf").read_text()
    servers = "".join(rf"server {url.removeprefix('http://')} \1" for url in gateways)
    text = re.sub(r"server gateway:8000 resolve (.*)", servers, text)
    text = re.sub(r"resolver .*", "", text).replace("listen 8000", f"listen 127.0.0.1:{port}")
    (file := folder / "nginx.conf").write_text(text.replace("/tmp/", f"{folder}/"))
    alone = "daemon off; master_process off;"
    with (
        (folder / "nginx.log").open("w") as log,
        subprocess.Popen([program("nginx"), "-c", file, "-g", alone], stderr=log) as server,
    ):
        try:
            yield
        finally:
            server.kill()
