"""The folder that a client may reach. Every path that it names, or that its files name, is checked here."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic.alias_generators import to_camel

from skilled import api
from skilled.contract.folders import (
    ITERATION,
    JOURNAL,
    MANIFEST,
    REPOSITORY_MANIFEST,
    REPOSITORY_OUTPUT,
    RESULT,
    STORE,
    SUMMARY,
    VERDICT,
    default_output_dir,
)
from skilled.plugin import RepositoryResults, Results, StoredIteration, Suite
from skilled.plugin.documents import display_path, refuse
from skilled.plugin.files import MIB
from skilled.plugin.skill_finder import skill_root
from skilled_plugins.authoring import optimizing
from skilled_plugins.optimization.folders import REPORT, TRIALS, optimizations_in
from skilled_plugins.optimization.report import GoalName
from skilled_plugins.servers.mcp.arguments import RunArguments

MAX_RESULTS_MIB = 256
NEED_EXECUTION = ("against", "plan", "executor")
"""The fields with which even a dry run starts git, or a plugin that has not promised to start nothing."""


@dataclass(frozen=True)
class ServedFolder:
    """The workspace of `skilled mcp`, which is also the current folder, and whether programs may be started."""

    root: Path
    may_execute: bool = False

    def holds(self, path: str | Path) -> bool:
        return "\0" not in str(path) and Path(os.path.realpath(self.root / path)).is_relative_to(self.root)

    def inside(self, name: str | Path) -> Path:
        """The path, if it leads to a place in the workspace. The error never says where else it leads."""
        if not self.holds(name):
            raise api.SkilledError(f"'{display_path(Path(name))}' leads outside the workspace, {self.root}")
        return self.root / name

    def require_execution(self, what: str) -> None:
        if not self.may_execute:
            raise api.SkilledError(f"{what} needs a server that the user has started with --allow-execution")

    def skill(self, name: str | Path) -> Path:
        """The SKILL.md that a path means."""
        path = self.inside(name)
        return self.inside(path if path.name == "SKILL.md" else path / "SKILL.md")

    def suite_file(self, name: str | Path | None, loader: str | None = None) -> Path:
        """The suite file that a path means: relative to the workspace, and in one spelling for each suite."""
        file = self.inside(api.find_suite(self.inside(name or ""), loader, within=self.root))
        if os.path.isfile(file):
            if not self.holds(root := skill_root(file, self.root)):
                raise refuse(file, "belongs to a Skill whose folder is above the workspace")
            self.inside(root / "SKILL.md")
        return self.inside(file.parent).resolve().relative_to(self.root) / file.name

    def normalised(self, arguments: RunArguments) -> RunArguments:
        """A run's own arguments, as a job keeps them: `paths` for a repository, and `path` for one suite.

        A regrade that names no suite has that of the stored run.
        """
        given, named = arguments.given(), [*filter(None, [arguments.path]), *arguments.paths]
        if not arguments.regrade and (paths := self.repository_paths(named, arguments.loader)):
            given |= {"path": None, "paths": paths}
        elif named or not arguments.regrade:
            given |= {"path": str(self.suite_file(next(iter(named), None), arguments.loader)), "paths": []}
        return RunArguments.model_construct(**given)

    def repository_paths(self, names: Sequence[str], loader: str | None) -> list[str]:
        """The paths in one spelling, if they mean several Skills. Otherwise none."""
        paths = [self.inside(name).resolve() for name in names or [""]]
        is_repository = api.find_repository(paths, loader, self.root)
        return sorted({str(path.relative_to(self.root)) for path in paths}) if is_repository else []

    def usual_output_dir(self, arguments: RunArguments) -> Path | None:
        """Where the command would put the results, if that is in the workspace."""
        if arguments.paths:
            repository = api.find_repository(
                [self.root / path for path in arguments.paths], arguments.loader, self.root
            )
            folder = (repository.root if repository else self.root) / REPOSITORY_OUTPUT
        else:
            folder = default_output_dir(skill_root(self.root / (arguments.path or "")))
        return folder if self.holds(folder) else None

    def validate(self, name: str, loader: str | None, strict: bool) -> Suite:
        file = self.root / self.suite_file(name, loader)
        return api.validate_suite(file, strict, loader=loader, within=self.root, run_git=False)

    def prepare(self, request: api.Request) -> "api.PreparedRun | api.PreparedRepository":
        """`api.prepare`, for a request that reaches nothing outside, by itself or through a stored run."""
        self.check_request(request)
        if request.resume and request.output_dir:
            self.check_resumed(request.output_dir, bool(request.paths))
        elif request.regrade:
            self._check_regraded(request)
        elif not request.named_paths:
            self.suite_file(None, request.loader)
        reads_earlier_runs = request.reuse_baseline or request.failed
        for folder in filter(None, [request.output_dir if reads_earlier_runs else None, *request.reuse_from]):
            for iteration in (each for own in self.output_dirs(folder) for each in self.stored_iterations(own)):
                self.check_trials(iteration)
        return api.prepare(request, within=self.root, run_git=self.may_execute)

    def prepare_optimization(
        self, request: api.Request, goal: GoalName, run_programs: bool
    ) -> optimizing.PreparedOptimization:
        """`optimizing.prepare`, which also reads the runs and the earlier searches in the output folder."""
        assert request.output_dir
        self.check_request(request)
        if request.resume:
            self.check_resumed(request.output_dir, is_repository=False)
        self.check_outputs(top := request.output_dir.parent if request.resume else request.output_dir)
        self.optimizations(top)
        self.inside(top / STORE / "final-tests")
        return optimizing.prepare(request, goal, within=self.root, run_programs=run_programs)

    def optimizations(self, output_dir: Path) -> list[Path]:
        """Those in an output folder, newest first, with their reports and journals checked."""
        for folder in (found := optimizations_in(self.inside(output_dir))):
            self._check_iteration(self.inside(folder / TRIALS), MAX_RESULTS_MIB)
            if (file := self.inside(folder / REPORT)).exists() and not file.is_file():
                raise refuse(file, "is not a regular file")
        return found

    def output_dirs(self, top: Path) -> list[Path]:
        """An output folder, and if it is a repository's, that of each Skill in it."""
        if not self.inside(top / SUMMARY).exists():
            return [top]
        return [top, *(top / name for name in sorted(os.listdir(top)) if self.inside(top / name).is_dir())]

    def check_request(self, request: api.Request) -> None:
        """Refuse what a request names outside. Any setting of a plugin might be a path, so each is taken for one."""
        for name in NEED_EXECUTION:
            if getattr(request, name):
                self.require_execution(f"'{name}'")
        for name, value in request:
            for path in _paths_in(value):
                if isinstance(value, dict) and not self.holds(path):
                    raise api.SkilledError(f"a setting in {to_camel(name)} leads outside the workspace, {self.root}")
                self.inside(path)
        self.env_file(request.env_file)
        if request.path:
            self.suite_file(request.path, request.loader)
        if request.against:
            self.skill(os.path.expanduser(request.against))

    def env_file(self, name: str | Path | None) -> Path | None:
        """The file of variables that a client has named, if any. A pipe would block the server."""
        if not name:
            return None
        self.require_execution("'env_file'")
        if not (file := self.inside(name)).is_file():
            raise refuse(file, "is not a regular file")
        return file

    def results(self, name: str | Path, max_mib: float = MAX_RESULTS_MIB) -> Results:
        return api.read_results(self._checked_results(name, max_mib), max_mib)

    def compared(self, name: str, max_mib: float) -> Results | RepositoryResults:
        """`api.read_compared`. A repository's summary names more folders to read."""
        path = self._checked_results(name, max_mib)
        top = path if path.is_dir() else path.parent
        if self.inside(top / SUMMARY).is_file():
            for own in self._summarised(top):
                self.check_outputs(own, max_mib)
                self.check_outputs(own.parent, max_mib)
        return api.read_compared(path, max_mib)

    def _summarised(self, top: Path) -> list[Path]:
        """The iterations that a summary.json names. That of another tool names none."""
        try:
            return [top / skill.results for skill in api.read_summary(top).skills if skill.results]
        except api.SkilledError:
            return []

    def _checked_results(self, name: str | Path, max_mib: float) -> Path:
        path = self.inside(name)
        if path.is_dir():
            self.check_outputs(path, max_mib)
        else:
            self._check_iteration(path.parent, MAX_RESULTS_MIB)
        return path

    def stored_iterations(self, output_dir: Path) -> list[StoredIteration]:
        """Those in an output folder, newest first."""
        self.check_outputs(output_dir)
        return api.stored_iterations(output_dir)

    def stored_iteration(self, folder: str | Path) -> StoredIteration:
        self._check_iteration(self.inside(folder), MAX_RESULTS_MIB)
        return api.stored_iteration(self.root / folder)

    def check_outputs(self, top: Path, max_mib: float = MAX_RESULTS_MIB) -> None:
        """Check the reports and journals of an output folder, or of an iteration's."""
        names = os.listdir(top) if self.inside(top).is_dir() else []
        for folder in [top, *(top / name for name in names if ITERATION.fullmatch(name))]:
            self._check_iteration(folder, max_mib)

    def _check_iteration(self, folder: Path, max_mib: float) -> None:
        """Reading a run opens files that nobody named, and any of them could be a link, a pipe or huge."""
        files = [self.inside(folder / name) for name in (RESULT, VERDICT, MANIFEST, JOURNAL)]
        # The journal is larger than the report made from it, and stands in for one that is missing.
        limit = MAX_RESULTS_MIB if files[0].exists() else max_mib
        for file in filter(Path.exists, files):
            if not file.is_file() or file.stat().st_size > limit * MIB:
                raise refuse(file, f"is not a regular file of at most {limit:g} MiB")

    def _check_regraded(self, request: api.Request) -> None:
        self.check_trials(source := self.stored_iteration(request.regrade or ""))
        self.check_outputs(source.folder.parent)
        self.suite_file(request.path or source.suite_file, request.loader or source.manifest.loader)

    def check_resumed(self, folder: Path, is_repository: bool) -> None:
        """A resume reads its suite, its earlier Skill and its source from what was stored."""
        if is_repository:
            self.check_request(api.stored_request(self.inside(folder / REPOSITORY_MANIFEST).parents[1]))
            for own in self.output_dirs(folder):
                self.check_resumed(own, is_repository=False)
            return
        is_iteration = ITERATION.fullmatch(folder.name)
        iterations = self.stored_iterations(folder.parent if is_iteration else folder)
        for iteration in [self.stored_iteration(folder)] if is_iteration else iterations:
            manifest = iteration.manifest
            self.check_trials(iteration)
            self.suite_file(iteration.suite_file, manifest.loader)
            if isinstance(against := manifest.choices.get("against"), str):
                self.skill(os.path.expanduser(against))
            if manifest.source and self.inside(source := iteration.folder.parent / manifest.source).exists():
                self.check_trials(self.stored_iteration(source))

    def check_trials(self, iteration: StoredIteration) -> None:
        """Check what is opened to grade stored work again. The manifest and the journal say where that lies."""
        store = self.inside(iteration.folder / STORE)
        paths = [*store.iterdir(), *(store / f"skills-{arm.id}.tar" for arm in iteration.manifest.header.arms)]
        for (case_id, slot), stored in iteration.stored.items():
            folder = self.inside(Path(f"{iteration.folder}/{case_id}/{slot}"))
            names = [*(os.listdir(folder) if folder.is_dir() else ()), "outputs/transcript.json"]
            paths += (Path(f"{folder}/{name}") for name in (*names, *stored.evidence.checksums))
        for path in map(self.inside, paths):
            if path.exists() and not (path.is_file() or path.is_dir()):
                raise refuse(path, "is not a regular file")


def env_file_notice(
    prepared: "api.PreparedRun | api.PreparedRepository | optimizing.PreparedOptimization",
) -> list[str]:
    """What a run has loaded from its env file, if it has one. That is the first of its notices."""
    notices = prepared.outlook if isinstance(prepared, optimizing.PreparedOptimization) else prepared.notices
    return [*notices[:1]] if prepared.request.env_file else []


def _paths_in(value: object, is_setting: bool = False) -> Iterator[str | Path]:
    """Each path in a field of a request, and each text among a plugin's settings."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(item, is_setting or isinstance(value, dict))
    elif isinstance(value, Path):
        yield value
    elif is_setting and isinstance(value, str) and "\0" not in value:
        yield os.path.expanduser(value)
