"""What is stored of a request for a repository, and taking it up again."""

import os
from collections.abc import Iterator
from pathlib import Path

from skilled.api.discovery import find_repository
from skilled.api.planning import require_credentials
from skilled.api.repository_plans import RepositoryPlans
from skilled.contract.fingerprints import first_few
from skilled.contract.folders import REPOSITORY_OUTPUT
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.repository import Repository
from skilled.plugin.request import Overrides, Request
from skilled.run.header import now
from skilled.run.process_variables import loaded_file_name
from skilled.run.repository_store import RepositoryManifest, read_repository_manifest

_KEPT = (
    "loader",
    "iterations",
    "failed",
    "against",
    "bisect",
    "reuse_baseline",
    "reuse_days",
    "plan",
    "plan_kwargs",
    "formats",
)
"""With the overrides and the caps, the fields that a resume keeps unless they are given anew."""
_CAPS = ("max_trials", "max_cost")
_NOT_COMPARED = ("parallelism", "formats", "bisect", "engine_kwargs", "sandbox_kwargs", "plan_kwargs", *_CAPS)
"""These may change, or are stored without their credentials."""


def continued(
    request: Request, repository: Repository | None, within: Path | None
) -> tuple[Request, Repository, RepositoryManifest]:
    """The request of a resume, with whatever was asked the first time and is not asked anew."""
    output_dir = request.output_dir or (repository.root if repository else Path()) / REPOSITORY_OUTPUT
    stored, folder = read_repository_manifest(output_dir), display_path(output_dir)
    paths = [Path(os.path.normpath(output_dir.resolve() / path)) for path in stored.paths]
    if request.named_paths and {path.resolve() for path in request.named_paths} != {*paths}:
        names = first_few([display_path(path) for path in paths])
        raise SkilledError(f"the run in {folder} is of {names}. Resume it with those paths, or with none")
    names_kept = _KEPT if request.drop_caps else _KEPT + _CAPS
    kept = {name: getattr(request, name) or getattr(stored.request, name) for name in names_kept}
    kept["plan_kwargs"] = stored.request.plan_kwargs | request.plan_kwargs
    request = request.over(stored.request.overrides).replace(**kept, output_dir=output_dir)
    require_credentials(request, stored.env_file)
    if not (repository := find_repository(paths, request.loader, within)):
        raise SkilledError(f"the Skills of the run in {folder} are no longer where they were")
    return request, repository, stored


def manifest_of(plans: RepositoryPlans, output_dir: Path, stored: RepositoryManifest | None) -> RepositoryManifest:
    """What to store for a resume. If this is one, raises `SkilledError` unless it is still the same run."""
    request, changes = plans.request, {skill.name: skill.change for skill in plans.skills if skill.change}
    kept = {name: getattr(request, name) for name in (*Overrides.model_fields, *_KEPT, *_CAPS)}
    asked = Request(**kept | {"against": plans.against or request.against})
    if stored:
        manifest = stored.model_copy(update={"request": asked, "changes": stored.changes | changes})
        if problems := list(_differences(stored, manifest)):
            heading = f"cannot resume the run in {display_path(output_dir)} without mixing results:"
            raise SkilledError("\n  ".join([heading, *problems, "Undo that, or start a new run."]))
        return manifest
    # A broken suite may be mended before a resume, and then have a verdict too.
    tested = sum(skill.change == "changed" or skill.verdict == "error" for skill in plans.skills)
    return RepositoryManifest(
        run_id=os.urandom(8).hex(),
        start_time=now(),
        paths=[os.path.relpath(path.resolve(), output_dir.resolve()) for path in request.named_paths or [Path()]],
        request=asked,
        changes=changes,
        verdicts_in_run=max(tested, 1) if request.against else 1,
        env_file=loaded_file_name(),
    )


def _differences(old: RepositoryManifest, new: RepositoryManifest) -> Iterator[str]:
    """Each Skill's own run checks what it measures. These matter to the Skills that have not started too."""
    for name, value in new.request:
        if name not in _NOT_COMPARED and value != getattr(old.request, name):
            yield f"'{name}' changed"
    if edited := [name for name, change in old.changes.items() if new.changes[name] != change]:
        yield f"These have been edited since: {first_few(edited)}"
    elif sum(change == "changed" for change in new.changes.values()) > old.verdicts_in_run:
        yield "More Skills have changed than when it began"
