"""What `run` was asked to do. A resume inherits whatever was asked the first time and is not asked anew."""

import shlex
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from skilled.api import Options, Overrides, SkilledError
from skilled.plugin.documents import shown
from skilled.run.store import Iteration, Manifest
from skilled.run.stored_runs import run_to_resume, stored_suite_file
from skilled.suite.layout import default_output_dir, skill_root
from skilled_plugins.commands.suites import suite_file


@dataclass(frozen=True)
class Request:
    suite_file: Path
    overrides: Overrides
    options: Options
    iterations: int | None
    against: str | None
    reuse_days: float | None
    """None unless baselines are reused."""
    dry_run: bool
    resumed: tuple[Iteration, ...] = ()

    @classmethod
    def from_command_line(cls, given: dict[str, Any]) -> "Request":
        _refuse_contradictions(given)
        file = suite_file(given["path"], given["auto"])
        options = Options(**{field.name: given[field.name] for field in fields(Options)})
        reuse_days = given["reuse_days"] or 7.0 if given["reuse_baseline"] else None
        given["baseline"] = True if reuse_days else given["baseline"]
        request = cls(
            suite_file=file,
            overrides=Overrides(**{name: given[name] for name in Overrides.model_fields}),
            options=replace(options, output_dir=options.output_dir or default_output_dir(skill_root(file))),
            iterations=given["iterations"],
            against=given["against"],
            reuse_days=reuse_days,
            dry_run=given["dry_run"],
        )
        return request._as_before(names_suite=given["path"] is not None or given["auto"]) if options.resume else request

    @property
    def output_dir(self) -> Path:
        assert self.options.output_dir
        return self.resumed[0].folder.parent if self.resumed else self.options.output_dir

    @property
    def stored(self) -> Manifest | None:
        return self.resumed[0].manifest if self.resumed else None

    def _as_before(self, names_suite: bool) -> "Request":
        iterations = run_to_resume(self.output_dir, self.suite_file, names_suite)
        stored = iterations[0].manifest
        overrides = stored.overrides.updated(self.overrides)
        if hidden := [key for key, value in overrides.engine_kwargs.items() if "[redacted " in value]:
            raise SkilledError(f"a credential is never stored, so give --engine-kwarg {hidden[0]}=... again")
        against, reuse_days = stored.choices.get("against"), stored.choices.get("reuse_days")
        return replace(
            self,
            suite_file=self.suite_file if names_suite else stored_suite_file(iterations[0]),
            overrides=overrides,
            options=replace(
                self.options, output_dir=iterations[0].folder, formats=self.options.formats or stored.formats
            ),
            iterations=self.iterations or stored.iterations,
            against=self.against or (against if isinstance(against, str) else None),
            reuse_days=self.reuse_days or (reuse_days if isinstance(reuse_days, float) else None),
            resumed=tuple(iterations),
        )


def resume_command(suite: Path, iteration: Path, options: Options) -> str:
    words = ["skilled", "run", shown(suite), "--resume", "--output-dir", shown(iteration)]
    if options.executor not in (None, "local"):
        words += [f"--executor={options.executor}"]
        words += [f"--executor-kwarg={key}={value}" for key, value in options.executor_kwargs.items()]
    words += [f"--event-log={shown(options.event_log)}"] if options.event_log else []
    return shlex.join(words)


def _refuse_contradictions(given: dict[str, Any]) -> None:
    if (log := given["event_log"]) and log.is_file() and log.suffix in (".yaml", ".yml", ".md"):
        raise SkilledError(f"--event-log would overwrite {shown(log)}")
    if given["drop_caps"] and not given["resume"]:
        raise SkilledError("--drop-caps needs --resume")
    if given["reuse_days"] and not given["reuse_baseline"]:
        raise SkilledError("--reuse-days needs --reuse-baseline")
    if given["reuse_baseline"] and given["baseline"] is False:
        raise SkilledError("--reuse-baseline and --no-baseline contradict each other")
    others = {"--baseline": "baseline", "--reuse-baseline": "reuse_baseline", "--iteration": "iterations"}
    if given["against"] and (flag := next((flag for flag, name in others.items() if given[name]), None)):
        raise SkilledError(f"--against chooses its own trials, so it cannot be combined with {flag}")
    if given["against"]:
        given["baseline"] = False
