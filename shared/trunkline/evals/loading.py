"""Finding a suite, and reading it with its cases."""

import os
import sys
from inspect import signature
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError, validate_call
from pydantic_core import to_jsonable_python

from trunkline.config.files import find
from trunkline.evals.cases import Case, checked, read_cases
from trunkline.evals.suite import Function, Suite, raised
from trunkline.fleet.yaml_files import read_yaml, resolved
from trunkline_protocols.errors import Invalid, TrunklineError, explain
from trunkline_protocols.extension import Json

DEFAULT = "retail"
_OF_ITS_CASES = ("cases", "generate", "data", "generated")
_SETTINGS = ("url", "env", "judge")
"""Only these read `${NAME}` from the environment. In a case it is what a user typed."""


def load_suite(
    name: str, cases_file: Path | None = None, arguments: Json | None = None
) -> tuple[Suite, list[Case]]:
    """`name` is a suite file, a bundled suite, or a file of cases for the retail suite."""
    if name.lower().endswith((".jsonl", ".ndjson")):
        name, cases_file = DEFAULT, cases_file or Path(name)
    path = find("suite", name, Path())
    raw = _read(path, ())
    if cases_file:
        raw = _merged(raw, {"name": cases_file.stem, "cases": (cases_file.name, cases_file)})
    try:
        cases, source = _cases(raw, arguments or {}, path)
        suite = Suite.model_validate(raw)
    except ValidationError as error:
        raise Invalid(f"{path}: {explain(error)}") from None
    if suite.state is None and (case := next((c for c in cases if c.expect), None)):
        raise Invalid(f"case {case.id} has `expect`, and the suite has no `state` to read it with")
    bundled = source == path and not Path(name).is_file()
    return suite.model_copy(update={"env": _seeds(suite, source, bundled) | suite.env}), cases


def _read(path: Path, extending: tuple[Path, ...]) -> Json:
    """Paths in it are from its own folder, and so are the modules of a suite of your own."""
    if path.resolve() in extending:
        raise Invalid(f"{path} extends itself")
    raw = read_yaml(path)
    if isinstance(raw, list):
        raw = {"cases": raw}
    if not isinstance(raw, dict):
        raise Invalid(f"{path} must be a suite, with `cases:` or `generate:` in it")
    if not (path.parent / "__init__.py").exists():
        sys.path.insert(0, str(path.parent))
    structures = [raw.get(key) for key in ("structures", "variants")]
    structures = [each for some in structures if isinstance(some, dict) for each in some.values()]
    for each in raw, *structures:
        if isinstance(each, dict):
            each.update({key: resolved(each[key], path) for key in _SETTINGS if key in each})
            if (path.parent / str(each.get("fleet"))).is_file():
                each["fleet"] = str(path.parent / each["fleet"])
    if "cases" in raw:
        raw["cases"] = (raw["cases"], path)
    raw.setdefault("name", path.stem)
    elsewhere = "fleet" in raw or any(isinstance(s, dict) and "url" in s for s in structures)
    if (base := raw.pop("extends", None if elsewhere else DEFAULT)) is None:
        return raw
    return _merged(_read(find("suite", str(base), path.parent), (*extending, path.resolve())), raw)


def _merged(base: Json, over: Json) -> Json:
    dropped: tuple[str, ...] = _OF_ITS_CASES if over.keys() & {"cases", "generate"} else ()
    dropped += ("variants", "ablations") if "structures" in over else ()
    return {key: value for key, value in base.items() if key not in dropped} | over


def _cases(raw: Json, arguments: Json, path: Path) -> tuple[list[Case], Path]:
    """Takes them out of `raw`, and gives the file that names them."""
    if ("cases" in raw) == ("generate" in raw):
        raise Invalid(f"{path} needs either `cases:` or `generate:`")
    if "generate" in raw:
        generate: Any = TypeAdapter(Function).validate_python(raw.pop("generate"))
        known = signature(generate).parameters
        for unknown in arguments.keys() - known.keys():
            raise Invalid(f"the generator takes no {unknown} (it takes: {', '.join(known)})")
        settings = ", ".join(f"{key}={value}" for key, value in arguments.items())
        raw["generated"] = True
        raw["data"] = f"{raw.get('data', '')} {settings and f'Set: {settings}.'}".strip()
        try:
            made = _counted(validate_call(generate)(**arguments))
        except (ValidationError, TrunklineError):
            raise
        except Exception as error:
            raise Invalid(f"{path}: its generator failed: {raised(error)}") from None
        return checked(made, path), path
    if arguments:
        raise Invalid("--set is for a suite that generates its cases")
    given, source = raw.pop("cases")
    file = source if isinstance(given, list) else source.parent / str(given)
    raw.setdefault("data", f"From {file.name}.")
    if not isinstance(given, list):
        if file.suffix.lower() not in (".yaml", ".yml", ".json"):
            return read_cases(file), file
        if not isinstance(given := read_yaml(file), list):
            raise Invalid(f"{file} must be a list of cases")
    return checked(_counted(to_jsonable_python(given)), file), file  # YAML has dates; A2A has none


def _counted(cases: Any) -> list[tuple[str, Any]]:
    return [(f"case {number}", case) for number, case in enumerate(cases, 1)]


def _seeds(suite: Suite, source: Path, bundled: bool) -> dict[str, str]:
    """A bundled suite's own cases are about its own sample, whatever the environment says."""
    if bundled:
        return dict.fromkeys(suite.seeds, "")
    beside = {name: source.parent / file for name, file in suite.seeds.items()}
    return {
        name: os.environ.get(name) or (str(file.absolute()) if file.is_file() else "")
        for name, file in beside.items()
    }
