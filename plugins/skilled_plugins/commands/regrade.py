from pathlib import Path
from typing import Any

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, format_option, judge_engine_option, judge_model_option, warn


@click.command()
@click.argument("iteration_dir", type=PATH)
@click.option("--suite", type=PATH, help="The suite, if it has moved since the run.")
@judge_engine_option
@judge_model_option
@format_option
@verbose_option
def regrade(iteration_dir: Path, suite: Path | None, formats: tuple[str, ...], verbose: bool, **judge: Any) -> int:
    """Grade a stored iteration again, without calling the agent.

    The suite's current gates and judges are applied, and the result is a new iteration beside the old one.
    """
    from skilled.api import Options, Overrides, SkilledError
    from skilled.contract.report import WITHOUT_SKILL
    from skilled.run.store import Iteration
    from skilled.run.stored_runs import stored_suite_file
    from skilled_plugins.commands.running.regrade import Regrade, check_judges
    from skilled_plugins.commands.running.start import carry_out
    from skilled_plugins.commands.suites import open_suite

    source = Iteration(iteration_dir.resolve())
    if not source.is_stored:
        raise SkilledError(f"{iteration_dir} is not an iteration-N folder that skilled wrote")
    manifest, output_dir = source.manifest, source.folder.parent
    had_baseline = any(slot == WITHOUT_SKILL for _, slot in manifest.reported)
    overrides = manifest.overrides.updated(Overrides(baseline=had_baseline, **judge))
    current = open_suite(suite or stored_suite_file(source), overrides, [output_dir])
    warn(current.warnings)
    if any(judge.values()):
        check_judges(current)
    options = Options(output_dir, formats or manifest.formats, verbose=verbose)
    return carry_out(Regrade(current, source), options)
