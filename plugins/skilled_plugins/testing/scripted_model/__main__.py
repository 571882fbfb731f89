"""Serve a script from a JSON file."""

import json
import os
import shlex
import subprocess
import threading
from typing import TextIO

import click

from skilled_plugins.testing.scripted_model.request import Request
from skilled_plugins.testing.scripted_model.server import ScriptedModel, each_conversation, in_order
from skilled_plugins.testing.scripted_model.step import Step


@click.command()
@click.argument("script", type=click.File(encoding="utf-8-sig"))
@click.argument("command", nargs=-1)
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=0, help="By default, any free one.")
@click.option("--in-order", "shared", is_flag=True, help="Share one pass over the steps among all requests.")
@click.option("--log", type=click.File("a", lazy=False), help="Append each request's body as a line of JSON.")
def main(script: TextIO, command: list[str], host: str, port: int, shared: bool, log: TextIO | None) -> None:
    """Serve SCRIPT, a JSON list of steps that each conversation follows.

    With `-- COMMAND`, run it against the model and exit as it does. Otherwise print the variables to set,
    and serve until interrupted.
    """
    try:
        follow = (in_order if shared else each_conversation)(json.load(script))
    except (ValueError, TypeError) as error:
        raise click.ClickException(f"{script.name}: {error}") from None

    def answer(request: Request) -> Step:
        if log:
            click.echo(json.dumps(request.body), log)
        return follow(request)

    try:
        with ScriptedModel(answer, host, port) as model:
            if command:
                raise SystemExit(subprocess.call(command, env=os.environ | model.env))
            click.echo("\n".join(f"export {name}={shlex.quote(value)}" for name, value in model.env.items()))
            threading.Event().wait()
    except OSError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
