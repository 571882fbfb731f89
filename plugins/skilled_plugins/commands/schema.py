"""`skilled schema`."""

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import warn

NAMES = ("report", "verdict", "summary", "comparison", "manifest", "journal", "suite", "case", "settings")


@click.command()
@click.argument("name", type=click.Choice(NAMES), default="report", metavar="[NAME]")
@verbose_option
def schema(name: str, verbose: bool) -> None:
    """Print the JSON Schema of a file.

    \b
    report      result.json and report.json (the default)
    verdict     verdict.json, from `run --against`
    summary     summary.json, from the run of a repository
    comparison  the output of `compare --format json`
    manifest    a stored iteration's _store/run.json
    journal     one line of its _store/trials.jsonl
    suite       eval.yaml, with the settings of the installed plugins
    case        a case file, likewise
    settings    skilled.yaml, likewise
    """
    import json

    from skilled_plugins.authoring.schemas import json_schema, schema_warnings

    warn(schema_warnings(name))
    click.echo(json.dumps(json_schema(name), indent=2))
