"""`skilled label`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import say, warn
from skilled_plugins.commands.grouped_options import GroupedOptions
from skilled_plugins.commands.trial_options import in_option, suite_option

if TYPE_CHECKING:
    from skilled_plugins.labels import Opinion


@click.command(
    cls=GroupedOptions,
    groups={
        "What you think": "--agree --disagree --pass --fail -m --withdraw",
        "Where the trial is": "--in --suite",
    },
)
@click.argument("trial", required=False)
@click.argument("check", required=False)
@click.option("--agree", is_flag=True, help="The machine's verdict is right.")
@click.option("--disagree", is_flag=True, help="The machine's verdict is wrong.")
@click.option("--pass", "passes", is_flag=True, help="The check should pass, whatever the machine said.")
@click.option("--fail", "fails", is_flag=True, help="The check should fail, whatever the machine said.")
@click.option("--withdraw", is_flag=True, help="Take the check's label back.")
@click.option("-m", "--note", default="", metavar="TEXT", help="Why, for whoever improves the Skill or the judge.")
@in_option
@suite_option
@verbose_option
def label(
    trial: str | None,
    check: str | None,
    note: str,
    where: Path | None,
    suite: Path | None,
    verbose: bool,
    **flags: bool,
) -> None:
    """Agree or disagree with a check, or list the labels.

    TRIAL is a case's id, for its newest trial, or a trial's folder. CHECK is a check's number, or some of its text.
    With TRIAL alone the checks are shown, and with neither, the labels.
    """
    from skilled_plugins.commands import label_text
    from skilled_plugins.history.labelled import find_labels
    from skilled_plugins.history.trials import find_trial
    from skilled_plugins.labels import add_label, checks_of, choose_check, labels_path, read_labels

    opinion = _opinion(flags, is_needed=bool(note) or check is not None)
    if trial is None and not opinion:
        files = list(find_labels(where or suite))
        warn(problem for each in files for problem in each.labels.problems)
        say(label_text.listing(files))
        return
    if trial is None:
        raise click.UsageError("Name the trial and the check, as in: skilled label CASE 1 --agree")
    found = find_trial(trial, where)
    if not (row := found.row):
        raise click.ClickException("that trial has not been graded yet")
    checks, file = checks_of(row), labels_path(suite or found.iteration.suite_file)
    if not opinion:
        warn((labels := read_labels(file)).problems)
        say(label_text.checks(found, row, labels))
        return
    if check is None and checks[1:]:
        raise click.UsageError(
            f"Name one of the trial's {len(checks)} checks. Without options, this command lists them."
        )
    chosen = choose_check(checks, "1" if check is None else check)
    made = add_label(found.iteration, row, chosen, opinion, note, suite)
    warn(
        ["what looks like a credential was taken out of the note"]
        * (made.note.count("[redacted ") > note.count("[redacted "))
    )
    say(label_text.confirmation(row, chosen, made, file))


def _opinion(flags: dict[str, bool], is_needed: bool) -> "Opinion | None":
    names: dict[str, Opinion] = {
        "agree": "agree",
        "disagree": "disagree",
        "passes": "pass",
        "fails": "fail",
        "withdraw": "withdraw",
    }
    given = [names[flag] for flag, is_set in flags.items() if is_set]
    if given[1:] or (is_needed and not given):
        raise click.UsageError("Give one of --agree, --disagree, --pass, --fail and --withdraw.")
    return next(iter(given), None)
