"""Comparing two runs, and writing the comparison down."""

import math
from pathlib import Path

from skilled.contract.compare import compare_runs
from skilled.contract.comparison import Comparison, LimitedMeasure
from skilled.contract.folders import RESULT, STORE, SUMMARY, VERDICT
from skilled.contract.repository_comparison import compare_repositories
from skilled.contract.usage_limits import usage_limits
from skilled.errors import SkilledError
from skilled.plugin.documents import refuse
from skilled.plugin.files import StrPath, write_atomically
from skilled.plugin.renderer import Renderer, RepositoryResults, Results
from skilled.run.results import MAX_REPORT_MIB, load_renderers, read_results
from skilled.run.store import numbered_folders

MAX_LABEL_LENGTH = 80
_FORMAT_BY_ENDING = {".json": "json", ".md": "markdown", ".html": "html"}


def read_compared(path: StrPath, max_mib: float = MAX_REPORT_MIB) -> Results | RepositoryResults:
    """Read a side of a comparison: a repository's run if the path is of one, and otherwise as `read_results` does."""
    path = Path(path)
    folder = path.parent if path.name in (SUMMARY, "report.json") else path
    # Another tool's summary.json may lie beside the iterations of one Skill.
    if not (folder / SUMMARY).is_file() or (path == folder and numbered_folders(folder)):
        return read_results(path, max_mib)
    from skilled.run.repository_store import read_repository_results

    return read_repository_results(folder, max_mib)


def compare(
    before: Results | RepositoryResults,
    after: Results | RepositoryResults,
    *,
    baseline_label: str = "",
    candidate_label: str = "",
    max_token_increase_percent: float | None = None,
    max_cost_increase_percent: float | None = None,
) -> Comparison:
    """Compare two runs, allowing for chance if they have several iterations. No agent is called.

    The labels name `before` and `after`. `Comparison.limits` says whether each limit on the rise in usage was met.
    Two runs of a repository are compared Skill by Skill.
    """
    asked: dict[LimitedMeasure, float | None] = {
        "tokens": max_token_increase_percent,
        "cost_usd": max_cost_increase_percent,
    }
    percents = {measure: percent for measure, percent in asked.items() if percent is not None}
    if not all(0 <= percent < math.inf for percent in percents.values()):
        raise SkilledError("a limit on the increase should be a number of percent, 0 or more")
    labels = {"baseline_label": _label(baseline_label), "candidate_label": _label(candidate_label)}
    if isinstance(before, Results) and isinstance(after, Results):
        limits = list(usage_limits(before.reports, after.reports, percents)) if percents else []
        return compare_runs(before.reports, after.reports).model_copy(update={**labels, "limits": limits})
    if isinstance(before, RepositoryResults) and isinstance(after, RepositoryResults):
        old, new = ({name: each.reports for name, each in side.skills.items()} for side in (before, after))
        return compare_repositories((before.summary, after.summary), old, new, percents).model_copy(update=labels)
    whole, one = ("later", "earlier") if isinstance(before, Results) else ("earlier", "later")
    raise SkilledError(
        f"the {whole} run is of a repository, and the {one} one is of one Skill. Name two runs of a repository, "
        f"or add the Skill's name to the {whole} run's folder, as in skilled-workspace/SKILL"
    )


def _label(text: str) -> str:
    if len(label := " ".join(text.split())) > MAX_LABEL_LENGTH:
        raise SkilledError(f"a label should have at most {MAX_LABEL_LENGTH} characters")
    return label.encode(errors="replace").decode()


def render_comparison(
    renderer: Renderer, comparison: Comparison, before: Results | RepositoryResults, after: Results | RepositoryResults
) -> str:
    """A comparison in a renderer's format. For repositories, the renderer needs `render_repository_comparison`."""
    if isinstance(before, Results) and isinstance(after, Results):
        return renderer.render_comparison(comparison, before, after)
    if not hasattr(renderer, "render_repository_comparison"):
        raise SkilledError(f"{renderer.filename} cannot show a comparison of repositories")
    return str(renderer.render_repository_comparison(comparison, before, after))


def write_comparison(
    file: StrPath,
    comparison: Comparison,
    before: Results | RepositoryResults,
    after: Results | RepositoryResults,
    format: str | None = None,
    verbose: bool = False,
) -> None:
    """Write a comparison to a file, by default in the format of its ending or else as text. No run is overwritten."""
    if _belongs_to_a_run(path := Path(file)):
        raise refuse(path, "holds the results of a run, and is not overwritten. Name another file")
    name = format or _FORMAT_BY_ENDING.get(path.suffix.lower(), "text")
    text = render_comparison(load_renderers([name], verbose=verbose)[name], comparison, before, after)
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout.
            path.write_bytes(text.encode())
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path.resolve(), text.encode())
    except OSError as error:
        raise refuse(path, f"cannot be written: {error.strerror}") from None


def _belongs_to_a_run(path: Path) -> bool:
    if not path.is_file():
        return False
    real = path.resolve()
    if STORE in real.parts or (real.name in (RESULT, VERDICT, SUMMARY) and (real.parent / STORE).exists()):
        return True
    try:
        return bool(read_compared(real, max_mib=2**20))
    except SkilledError:
        return False
