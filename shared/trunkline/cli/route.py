"""`trunkline route`: measure the classifier."""

import typer

app = typer.Typer(help="Measure and explain routing.", no_args_is_help=True)
