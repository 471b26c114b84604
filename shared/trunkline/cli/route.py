"""`trunkline route`: measure the classifier on labelled texts."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trunkline.cli.output import say
from trunkline_protocols.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from trunkline.routing import Encoder

app = typer.Typer(help="Measure and explain routing.", no_args_is_help=True)

OVERLAPS_SHOWN = 10


@app.command("eval")
def evaluate(
    examples: Annotated[
        list[Path], typer.Option(metavar="FILE", help="What to fit on. Repeat to add corrections.")
    ],
    test: Annotated[Path, typer.Option(metavar="FILE", help="What to score on.")],
    write: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A skill that writes. Repeatable.")
    ] = None,
    encoder: Annotated[
        str, typer.Option(metavar="MODEL", help="A hub name, a folder, or none.")
    ] = "default",
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw risk against coverage, as SVG.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Fit the classifier and score it. Files are CSV with text,label; oos means no skill fits."""
    from trunkline.routing import Classifier, evaluation, overlaps
    from trunkline.routing.labelled import OUT_OF_SCOPE, check_labels, read_labelled, to_targets
    from trunkline.routing.plot import draw

    known = [row for path in examples for row in read_labelled(path)]
    targets = to_targets(known, write or ())
    rows = read_labelled(test)
    check_labels(rows, targets)
    model = _load(encoder)

    started = time.perf_counter()
    out_of_scope = [row.text for row in known if row.label == OUT_OF_SCOPE]
    classifier = Classifier(targets, encoder=model, out_of_scope=out_of_scope)
    fit_seconds = time.perf_counter() - started
    outcomes = [evaluation.decide(classifier, row) for row in rows]
    figures = evaluation.figures(outcomes, {target.skill: target.effect for target in targets})

    if plot:
        curve = evaluation.risk_against_coverage(outcomes)
        _save(plot, draw(curve, figures["coverage"], figures["risk"]))
    report = {
        "method": classifier.method,
        "skills": len(targets),
        "examples": len(known),
        "cases": len(rows),
        **figures,
        "fit_seconds": fit_seconds,
        "most_confused": [asdict(each) for each in evaluation.most_confused(outcomes)],
        "overlaps": [asdict(each) for each in overlaps(targets, encoder=model)],
    }
    if as_json:
        typer.echo(json.dumps(report))
    else:
        _show(**report)


def _load(model: str) -> "Encoder | None":
    from trunkline.routing import load_encoder

    if model == "none":
        return None
    if model != "default":
        return load_encoder(model)
    try:
        return load_encoder()
    except Unavailable as error:
        say(f"routing on lexical features alone: {error}", "yellow", aside=True)
        return None


def _save(path: Path, svg: str) -> None:
    if path.suffix.lower() != ".svg":
        raise Invalid(f"the plot is SVG, so name it {path.stem}.svg")
    try:
        path.write_text(svg, encoding="utf-8")
    except OSError as error:
        raise Invalid(f"cannot write {path}: {error.strerror}") from error


def _show(**report: Any) -> None:
    confused, overlaps = report.pop("most_confused"), report.pop("overlaps")
    for name, value in report.items():
        if value is not None:
            shown = f"{value:.3f}" if isinstance(value, float) else value
            say(f"{name.replace('_', ' '):<36}{shown}")
    if confused:
        say("\nMost confused", bold=True)
    for each in confused:
        say(f"{each['count']:>6}  {each['label']} taken for {each['taken_for']}")
    if overlaps:
        say("\nOverlapping skills: rename them, merge them or sharpen their examples", bold=True)
    for each in overlaps[:OVERLAPS_SHOWN]:
        say(f"{each['score']:>6.2f}  {each['first']} and {each['second']}")
