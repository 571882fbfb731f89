from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, format_option, warn


@click.command()
@click.argument("iteration_dir", type=PATH)
@click.option("--suite", type=PATH, help="The suite, if it has moved since the run.")
@format_option
@verbose_option
def regrade(iteration_dir: Path, suite: Path | None, formats: tuple[str, ...], verbose: bool) -> int:
    """Grade a stored iteration again, without calling the agent.

    The suite's current gates and judges are applied, and the result is a new iteration beside the old one.
    """
    from skilled.api import Options, SkilledError
    from skilled.contract.report import WITHOUT_SKILL
    from skilled.run.store import Iteration
    from skilled_plugins.commands.running.regrade import Regrade
    from skilled_plugins.commands.running.request import stored_suite_file
    from skilled_plugins.commands.running.start import carry_out
    from skilled_plugins.commands.suites import open_suite

    source = Iteration(iteration_dir.resolve())
    if not source.is_stored:
        raise SkilledError(f"{iteration_dir} is not an iteration-N folder that skilled wrote")
    manifest, output_dir = source.manifest, source.folder.parent
    had_baseline = any(slot == WITHOUT_SKILL for _, slot in manifest.reported)
    overrides = manifest.overrides.model_copy(update={"baseline": had_baseline})
    current = open_suite(suite or stored_suite_file(source), overrides, [output_dir])
    warn(current.warnings)
    options = Options(output_dir, formats or manifest.formats, verbose=verbose)
    return carry_out(Regrade(current, source), options)
