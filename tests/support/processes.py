"""Real fleets, started with the real commands."""

import asyncio
import atexit
import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import httpx
import psutil

from tests.support import forking
from tests.support.client import Client
from tests.support.waiting import PATIENCE, until
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.fleet.model import variable
from trunkline.launcher.process import Ports

ROOT = Path(__file__).parents[2]
TRUNKLINE = [sys.executable, "-m", "trunkline"]
SEALING_KEY = "the-sealing-key-of-replicas-in-tests"
ports = Ports()
atexit.register(ports.close)


def environment(extra=None):
    """Ours, less any settings of the developer's own, with the test agents importable."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("TRUNKLINE_", "RETAIL_"))}
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    ours = {"PYTHONPATH": path, "XDG_CONFIG_HOME": str(ROOT / "no-such-folder")}
    ours["TRUNKLINE_DRAIN_SECONDS"] = "0.5"
    if extra and extra.get("TRUNKLINE_DATABASE") and "TRUNKLINE_SEALING_KEY_FILE" not in extra:
        ours["TRUNKLINE_SEALING_KEY"] = SEALING_KEY
    return kept | ours | {k: str(v) for k, v in (extra or {}).items()}


def free_port():
    """Held until this file's tests end, so that no test in another process is given it too."""
    return ports.of(uuid.uuid4().hex, "127.0.0.1")


def trunkline(*arguments, env=None, input="", cwd=None, seconds=PATIENCE * 2):
    """Run a command to its end."""
    with TemporaryFile("w+") as given, TemporaryFile("w+") as out, TemporaryFile("w+") as err:
        given.write(input)
        given.seek(0)
        process = forking.start(arguments, environment(env), cwd, given, out, err)
        try:
            process.wait(seconds)
        finally:
            _kill(process)
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(arguments, process.returncode, out.read(), err.read())


async def command(*arguments, **options):
    """The same, while this process goes on serving a lab."""
    return await asyncio.to_thread(trunkline, *arguments, **options)


def is_ready(url, route="readyz"):
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/{route}", verify=False, trust_env=False).is_success
    return False


class _Fleet:
    url: str
    release = None
    """A `Release`, while its code is to be started in place of ours."""

    def __init__(self, folder, fleet, env):
        self.folder, self.fleet, self.env = Path(folder), str(fleet), dict(env or {})
        self.data = self.folder / "data"
        self.log = self.folder / "fleet.log"
        self.folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            print(self.log.read_text())
            raise
        return self

    def __exit__(self, *error):
        self.kill()
        print(self.log.read_text())  # pytest shows it if the test failed

    async def __aenter__(self):
        """For a fleet that, to start, needs servers that this event loop runs."""
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *error):
        self.__exit__()

    @property
    def issuer(self):
        return Issuer.open(self.data / "gateway")

    def token(self, subject, *roles):
        return self.issuer.bearer(Principal(subject=subject, roles=roles or ("customer",)))

    def client(self, subject, *roles, door=None):
        url = f"{self.url}/agents/{door}" if door else self.url
        return Client(url, self.token(subject, *roles))

    def _spawn(self, arguments, env, stdout=None):
        with self.log.open("a") as log, Path(os.devnull).open() as nothing:
            settings = environment(self.env | env)
            streams = nothing, stdout or log, log
            return forking.start(arguments, settings, self.folder, *streams, self.release)


def _kill(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Up(_Fleet):
    """A fleet under `trunkline up`."""

    def __init__(self, folder, fleet="retail", env=None):
        super().__init__(folder, fleet, env)
        self.process = None

    def start(self):
        arguments = ["up", self.fleet, "--port", 0, "--data", self.data]
        reading, writing = os.pipe()
        with os.fdopen(writing, "w") as theirs:
            self.process = self._spawn(arguments, {}, theirs)
        with os.fdopen(reading) as output:
            line = output.readline()
        assert line.startswith("ready "), self.log.read_text()
        self.url = line.split()[1]

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def kill(self):
        """`kill -9` of every process at once."""
        if self.process:
            _kill(self.process)


class Apart(_Fleet):
    """A fleet whose gateway and services are each started alone, so a test can stop any one."""

    def __init__(self, folder, fleet, agents, env=None, only=None):
        """`agents` is the MODULE:AGENT of each name that has `run:` in the fleet."""
        super().__init__(folder, fleet, env)
        self.agents, self.only = agents, only
        self.urls = {name: f"http://127.0.0.1:{free_port()}" for name in ["gateway", *agents]}
        self.url = self.urls["gateway"]
        self.dialled = {}
        """Where the gateway is to find an agent, if through a proxy."""
        self.processes = {}

    @staticmethod
    def secret(name):
        return f"secret-of-{name}"

    def start(self, *names, env=None, wait=True):
        names = names or self.only or list(self.urls)
        for name in names:
            settings = {"TRUNKLINE_DATA": self.data / name} | (env or {})
            if name == "gateway":
                command = ["gateway", self.fleet]
                for agent in self.agents:
                    settings[variable(agent, "URL")] = self.dialled.get(agent, self.urls[agent])
                    settings[variable(agent, "SECRET")] = self.secret(agent)
            else:
                command = ["serve", self.agents[name]]
                settings["TRUNKLINE_GATEWAY"] = self.url
                settings["TRUNKLINE_NAME"] = name
                settings["TRUNKLINE_SECRET"] = self.secret(name)
            port = self.urls[name].rpartition(":")[2]
            self.processes[name] = self._spawn([*command, "--port", port], settings)
        if wait:
            self.wait_for(*names)

    def wait_for(self, *names):
        until(lambda: all(self._is_up(name) for name in names))
        until(self._routable)

    def start_tools(self, name):
        """The service's tool server as a process of its own, on the same data."""
        port, own = (
            free_port(),
            {"TRUNKLINE_DATA": self.data / name, "TRUNKLINE_SECRET": self.secret(name)},
        )
        self.processes[f"{name} tools"] = self._spawn(
            ["tools", self.agents[name], "--port", port], own
        )
        until(lambda: is_ready(f"http://127.0.0.1:{port}"))
        return f"http://127.0.0.1:{port}"

    def _is_up(self, name):
        assert self.processes[name].poll() is None, self.log.read_text()
        return is_ready(self.urls[name])

    def _routable(self):
        headers = {"Authorization": f"Bearer {self.token('test', 'operator')}"}
        listed = httpx.get(f"{self.url}/agents", headers=headers, verify=False).json()
        running = {name for name, each in self.processes.items() if each.poll() is None}
        return all(agent["health"] == "up" for agent in listed if agent["name"] in running)

    def stop(self, name):
        self.processes[name].terminate()
        return self.processes[name].wait(PATIENCE)

    def kill(self, *names):
        for name in names or list(self.processes):
            _kill(self.processes[name])

    def agent_token(self, name):
        credential, form = (name, self.secret(name)), {"grant_type": "client_credentials"}
        issued = httpx.post(f"{self.url}/oauth/token", auth=credential, data=form, verify=False)
        return issued.raise_for_status().json()["access_token"]
