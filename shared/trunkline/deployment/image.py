"""The one image of a fleet: Trunkline at pinned versions, its `run:` agents and its commands."""

import json
import re
import tomllib
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from trunkline.config.files import read_text
from trunkline.deployment.output import from_template
from trunkline.deployment.source import Source
from trunkline.fleet.overlays import section_of
from trunkline.fleet.yaml_files import VARIABLE
from trunkline_protocols.errors import Invalid

DOCKERFILE = "deploy/Dockerfile"
_INSTALL = ["pip", "install", "--no-cache-dir", "--constraint", "/src/constraints.txt"]


@dataclass(frozen=True)
class Image:
    """How it is built, and the files to write for that, unless the user has a Dockerfile."""

    context: Path
    dockerfile: Path
    files: dict[str, str] = field(default_factory=dict)


def image_of(source: Source, out: Path) -> Image:
    folder, encoder = source.path.parent, _encoder(source)
    own = {name: entry for name, entry in source.running.items() if not is_bundled(entry["run"])}
    has_code = bool(own or source.commands) or (folder / encoder).is_dir()
    steps = []
    if has_code:
        wanted = [*(listed := _dependencies(folder))]
        for name, entry in own.items():
            module, path = re.split("[.:]", entry["run"])[0], section_of(entry, "env")
            places = [folder / each for each in str(path.get("PYTHONPATH", "")).split(":")]
            if project := _project_with(module, folder):
                wanted += [project] if project not in wanted else []
            elif not (listed or any(_has(place, module) for place in [folder, *places])):
                raise Invalid(
                    f"{name} runs {entry['run']}, and {folder} has no module {module}; put it "
                    "there, list its package in a requirements.txt there, or give --dockerfile"
                )
        steps += _debian_steps(source)
        steps += ["COPY --chmod=755 . ."] + [_run(*_INSTALL, *wanted)] * bool(wanted)
        if _needs_node(source):
            steps += [_run("npm", "install", "--omit=dev"), "ENV PATH=$PATH:/app/node_modules/.bin"]
    load = "import sys; from trunkline.routing import load_encoder; load_encoder(sys.argv[1])"
    cached = [
        "# The router's model goes into the image, so that a container needs no network to start.",
        _run("python", "-c", load, encoder),
    ]
    context = folder if has_code else out
    dockerfile = from_template(
        "Dockerfile", code=_lines(steps), encoder=_lines(cached * (encoder != "none"))
    )
    ignored = from_template("dockerignore", more=_lines(_private(source, context)))
    files = {DOCKERFILE: dockerfile, f"{DOCKERFILE}.dockerignore": ignored}
    return Image(context, out / DOCKERFILE, files)


def _encoder(source: Source) -> str:
    written = str(section_of(source.written, "routing").get("encoder", "default"))
    return VARIABLE.sub(lambda found: found[2] or "default", written)


def is_bundled(run: str) -> bool:
    module = re.split("[.:]", run)[0]
    return module.startswith("trunkline_") and find_spec(module) is not None


def _has(folder: Path, module: str) -> bool:
    return (folder / f"{module}.py").is_file() or (folder / module).is_dir()


def _project_with(module: str, folder: Path) -> str | None:
    """A folder such as `trunkline new` writes, for pip to install."""
    for project in sorted(file.parent for file in folder.glob("[!.]*/pyproject.toml")):
        if _has(project, module) or _has(project / "src", module):
            return f"./{project.name}"
    return None


def _dependencies(folder: Path) -> list[str]:
    """Arguments for pip, from the requirements.txt and pyproject.toml beside the fleet file."""
    wanted = ["--requirement", "requirements.txt"] * (folder / "requirements.txt").is_file()
    if not (file := folder / "pyproject.toml").is_file():
        return wanted
    try:
        project = tomllib.loads(read_text(file, str(file)))
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{file} is not TOML: {error}") from None
    if "build-system" in project:
        return [*wanted, "."]
    return [*wanted, *map(str, section_of(project, "project").get("dependencies", ()))]


def _needs_node(source: Source) -> bool:
    return bool(source.commands) and (source.path.parent / "package.json").is_file()


def _debian_steps(source: Source) -> list[str]:
    """For the packages in the apt.txt beside the fleet file."""
    wanted = ["nodejs", "npm"] * _needs_node(source)
    if (file := source.path.parent / "apt.txt").is_file():
        wanted += re.sub("#.*", "", read_text(file, str(file))).split()
    for name in wanted:
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name):
            raise Invalid(f"{file}: {name[:80]!r} is not the name of a Debian package")
    install = f"apt-get install --yes --no-install-recommends {' '.join(wanted)}"
    return [f"RUN apt-get update && {install} && rm -r /var/lib/apt/lists"] * bool(wanted)


def _private(source: Source, context: Path) -> list[str]:
    """The fleet's files, which are for the gateway alone, and the data of any local fleet."""
    data = [keys.parents[1] for keys in sorted(context.glob("[!.]*/gateway/keys"))]
    inside = [path for path in (*source.yaml_files, *data) if path.is_relative_to(context)]
    return [re.sub(r"[^\w./-]", "?", path.relative_to(context).as_posix()) for path in inside]


def _run(*command: str) -> str:
    """In the form that no shell reads."""
    return f"RUN {json.dumps(command)}"


def _lines(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
