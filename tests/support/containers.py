"""A deployment's containers as plain processes, since there is no engine or cluster to run them."""

import base64
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support.processes import Apart, free_port, is_ready, trunkline
from tests.support.servers import program
from tests.support.waiting import until

_PATH = r"^/(data|fleet|secrets)\b"


@dataclass
class Container:
    command: list
    env: dict
    files: dict = field(default_factory=dict)
    """The text of each that is mounted, by its path in the container."""

    def __contains__(self, text):
        return any(text in each for each in (*self.env.values(), *self.files.values()))


def compose_config(folder, **variables):
    """As Compose itself reads it. Its output doubles each `$`, and that is undone."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)} | variables
    reading = [program("docker-compose"), "config", "--format", "json"]
    return json.loads(subprocess.check_output(reading, cwd=folder, env=env).replace(b"$$", b"$"))


def of_compose(services):
    def files(service):
        bound = [each for each in service.get("volumes", ()) if each["type"] == "bind"]
        return {each["target"]: Path(each["source"]).read_text() for each in bound}

    return {
        name: Container(each["command"], each["environment"], files(each))
        for name, each in services.items()
        if "build" in each
    }


def kustomized(folder):
    built = subprocess.check_output([program("kustomize"), "build", folder / "deploy/kubernetes"])
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(built)}


def of_kubernetes(manifests, secrets):
    """What a kubelet would make of each pod, given these Secrets."""
    pods = {name: each for (kind, name), each in manifests.items() if kind == "Deployment"}
    return {
        name: _of_pod(each["spec"]["template"]["spec"], manifests, secrets)
        for name, each in pods.items()
    }


def _of_pod(pod, manifests, secrets):
    (container,), env, files = pod["containers"], {}, {}

    def expanded(text):
        return re.sub(
            r"\$\$|\$\(([^)]+)\)", lambda at: env.get(at[1], at[0]) if at[1] else "$", text
        )

    for source in container.get("envFrom", ()):
        env |= manifests["ConfigMap", source["configMapRef"]["name"]]["data"]
    for each in container["env"]:
        if not (ref := each.get("valueFrom", {}).get("secretKeyRef")):
            env[each["name"]] = expanded(each["value"])
        elif ref["key"] in secrets[ref["name"]] or not ref["optional"]:
            env[each["name"]] = secrets[ref["name"]][ref["key"]]
    places = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
    for volume in pod["volumes"]:
        projected = volume.get("projected", {}).get("sources", ())
        sources = [(each["secret"], secrets[each["secret"]["name"]]) for each in projected]
        if config := volume.get("configMap"):
            held = manifests["ConfigMap", config["name"]]
            binary = {
                k: base64.b64decode(v).decode() for k, v in held.get("binaryData", {}).items()
            }
            sources.append((config, held["data"] | binary))
        for source, data in sources:
            for item in source["items"]:
                files[f"{places[volume['name']]}/{item['path']}"] = data[item["key"]]
    return Container([expanded(word) for word in container["args"]], env, files)


def copy_as_built(context, ignore_file, app):
    """What `COPY . .` would put in the image."""
    shutil.copytree(context, app)
    for pattern in ignore_file.read_text().splitlines():
        for path in [] if pattern[0] in "#!" else [*app.glob(pattern)]:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


class Containers(Apart):
    """A port stands in for each host name, and a folder for each container's disk."""

    def __init__(self, app, containers, ports):
        """`app` is their working directory, and `ports` has those of any other hosts."""
        super().__init__(app, "", {})
        self.containers, self.ports = containers, {name: free_port() for name in containers} | ports
        (self.gateway,) = [name for name, each in containers.items() if "gateway" in each.command]
        self.url = f"http://127.0.0.1:{self.ports.get('nginx', self.ports[self.gateway])}"

    def start(self):
        for name, container in self.containers.items():
            self.mount(name, container.files)
            command = [self._here(name, word) for word in container.command]
            self.processes[name] = self._spawn(command, self._env(name))
        self.urls = {name: f"http://127.0.0.1:{self.ports[name]}" for name in self.containers}
        until(lambda: all(map(self._is_up, self.containers)) and is_ready(self.url))

    def mount(self, name, files):
        """As a kubelet does: in a new folder, which links then lead to."""
        version = f"..{os.urandom(4).hex()}"
        for path, text in files.items():
            _, volume, first, *rest = path.split("/")
            (file := Path(root := self.data / name / volume, version, first, *rest)).parent.mkdir(
                parents=True, exist_ok=True
            )
            file.write_text(text)
            file.chmod(0o440)
            if not (root / first).is_symlink():
                (root / first).symlink_to(f"..data/{first}")
        for folder in (self.data / name).glob(f"*/{version}"):
            folder.with_name("..next").symlink_to(version)
            folder.with_name("..next").replace(folder.with_name("..data"))

    def execute(self, name, *arguments):
        words = [self._here(name, word) for word in arguments]
        done = trunkline(*words, env=self._env(name), cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def _env(self, name):
        return {key: self._here(name, text) for key, text in self.containers[name].env.items()}

    def _here(self, name, text):
        text = re.sub(r"([\w-]+):(8000|5432)\b", lambda at: f"127.0.0.1:{self.ports[at[1]]}", text)
        text = {"8000": str(self.ports[name]), "0.0.0.0": "127.0.0.1"}.get(text, text)
        return f"{self.data / name}{text}" if re.match(_PATH, text) else text
