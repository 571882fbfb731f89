"""The `skilled` command: a click group that finds its commands by entry point."""

import gc
import io
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

import click

from skilled import __version__
from skilled.contract.exit_codes import FAILED, INTERRUPTED
from skilled.errors import SkilledError, did_you_mean, loggable

# The order of `--help`. Any other command may name its heading, one of these or its own, in an attribute `help_group`.
COMMAND_GROUPS = {
    "Write tests": ("init", "import", "validate", "check", "list-cases"),
    "Test and improve a Skill": ("run", "optimize", "regrade"),
    "Look at results": ("view", "report", "compare", "history", "label", "clean"),
    "Find out what is wrong": ("doctor", "debug", "plugins"),
    "Connect an agent or an editor": ("setup", "mcp", "schema"),
}


def write_groups(
    formatter: click.HelpFormatter, rows: Mapping[str, tuple[str, str]], groups: Mapping[str, Sequence[str]], rest: str
) -> None:
    """Write rows of help under the heading of the group that names them, and the others under `rest`."""
    left = dict(rows)
    width = min(max((len(term) for term, _ in rows.values()), default=0), 26)
    for heading, names in [*groups.items(), (rest, list(rows))]:
        if found := [left.pop(name) for name in names if name in left]:
            with formatter.section(heading):
                formatter.write_dl([(term.ljust(width) if text else term, text) for term, text in found], width)


class Commands(click.Group):
    """The group of installed commands, each of which is imported when it is needed."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups, rows = {heading: list(names) for heading, names in COMMAND_GROUPS.items()}, {}
        for name in self.list_commands(ctx):
            if (command := self.get_command(ctx, name)) and not command.hidden:
                rows[name] = name, command.get_short_help_str(formatter.width)
                if heading := getattr(command, "help_group", None):
                    groups.setdefault(str(heading), []).append(name)
        write_groups(formatter, rows, groups, "Other commands")

    def list_commands(self, ctx: click.Context) -> list[str]:
        from skilled import entry_points

        return list(entry_points.names("commands"))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in (names := self.list_commands(ctx)) and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. {did_you_mean(args[0], names)}")
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from skilled import entry_points

        point = next((point for point in entry_points.points("commands") if point.name == cmd_name), None)
        if point is None:
            return None
        try:
            command = point.load()
            if isinstance(command, click.Command):
                return command
            raise TypeError("it is not a click command")
        except Exception as error:
            return _broken(cmd_name, f"the command '{cmd_name}' ({point.value}) failed to load: {error}")


def _broken(name: str, message: str) -> click.Command:
    """Stands in for a command that cannot be imported, so that `--help` and the others still work."""

    @click.command(name, help="(failed to load)", context_settings={"ignore_unknown_options": True})
    @click.argument("ignored", nargs=-1)
    def command(ignored: tuple[str, ...]) -> None:
        raise SkilledError(message)

    return command


def _be_verbose(context: click.Context, parameter: click.Parameter, wanted: bool) -> bool:
    if wanted:
        import logging

        logging.basicConfig(format="%(message)s")
        logging.getLogger("skilled").setLevel(logging.DEBUG)
        os.environ["SKILLED_VERBOSE"] = "1"
    return wanted or context.find_root().params.get("verbose", False)  # It may come before the command's name.


verbose_option = click.option(
    "-v", "--verbose", is_flag=True, callback=_be_verbose, help="Say more, and show tracebacks."
)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="To begin, run `skilled init` in a Skill's folder. `skilled COMMAND --help` lists a command's options.",
)
@click.version_option(__version__, prog_name="skilled", message="%(prog)s %(version)s")
@verbose_option
def cli(verbose: bool) -> None:
    """Find out whether an Agent Skill helps, and whether an edit broke it."""


def main() -> NoReturn:
    _use_utf8()
    gc.set_threshold(500_000)  # Reports are many small objects with no cycles; looking for some halves the speed.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Spares a second search of every package.
    _on_interrupt(_first_interrupt)
    try:
        code = cli.main(prog_name="skilled", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        code = FAILED  # click would exit 2.
    except (click.Abort, KeyboardInterrupt):
        code = INTERRUPTED
    except Exception as error:
        if signal.getsignal(signal.SIGINT) is not _first_interrupt and not isinstance(error, SkilledError):
            sys.exit(INTERRUPTED)  # A library turned the interrupt into an error of its own.
        if os.environ.get("SKILLED_VERBOSE") and not isinstance(error, SkilledError):
            raise
        expected = isinstance(error, SkilledError | OSError)
        message = (
            str(error) if expected else f"{type(error).__name__}: {error} (run `skilled -v ...` for the traceback)"
        )
        click.echo(f"error: {loggable(message)}", err=True)
        code = FAILED
    _flush_or_forget()
    gc.freeze()  # Spares the interpreter freeing what is in cycles, one object at a time.
    sys.exit(code if isinstance(code, int) else 0)


def _flush_or_forget() -> None:
    """Python would replace the exit code with 120 over output that nobody is left to read."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _on_interrupt(handler: Callable[[int, object], None]) -> None:
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # Ignored under nohup.
    for number in (signal.SIGINT, signal.SIGTERM, *hangup):
        signal.signal(number, handler)


def _first_interrupt(number: int, frame: object) -> None:
    """Wrappers often pass a signal on twice, which must not cut the report short. A later one ends it all."""
    patient_until = time.monotonic() + 3
    _on_interrupt(lambda *_: os._exit(INTERRUPTED) if time.monotonic() > patient_until else None)
    raise KeyboardInterrupt


def _use_utf8() -> None:
    """Suites and reports are UTF-8 in any locale, and so are the file names that they hold."""
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-P", "-m", "skilled", *sys.argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
