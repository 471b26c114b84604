"""A run as JUnit XML: a test suite for each structure, and a test for each attempt."""

import re
from collections.abc import Iterable
from xml.etree import ElementTree

from trunkline.evals import wording
from trunkline.evals.results import Run

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_ELEMENT = {"failed": "failure", "crashed": "error"}


def junit(run: Run, structures: Iterable[str]) -> bytes:
    root = ElementTree.Element("testsuites")
    for name in structures:
        attempts = run.of(name)
        outcomes = [each.outcome for each in attempts]
        suite = _add(
            root,
            "testsuite",
            name=f"{run.suite}.{name}",
            tests=len(attempts),
            failures=outcomes.count("failed"),
            errors=outcomes.count("crashed"),
            time=round(sum(each.seconds or 0 for each in attempts), 3),
        )
        properties = _add(suite, "properties")
        _add(properties, "property", name="model", value=wording.which_model(run))
        _add(properties, "property", name="data", value=wording.which_data(run))
        for each in attempts:
            title = each.case + (f" #{each.repeat + 1}" if run.repeats > 1 else "")
            case = _add(
                suite, "testcase", classname=suite.get("name"), name=title, time=each.seconds
            )
            if not each.passed:
                _add(case, _ELEMENT[each.outcome], message=each.problem)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    texts = {k: _NOT_XML.sub("\ufffd", str(v)) for k, v in attributes.items() if v is not None}
    return ElementTree.SubElement(parent, tag, texts)
