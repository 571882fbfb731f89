"""The files that `debug judge` writes: the grading, and any reports beside it."""

from collections.abc import Iterable
from pathlib import Path

from skilled.api import SkilledError, load_renderers, render_into
from skilled.contract.report import Report
from skilled.plugin import Results
from skilled.plugin.files import write_atomically


class GradingFiles:
    """Where a grading goes. Making one checks the places, so that no judge is paid for in vain."""

    def __init__(self, output: Path, formats: Iterable[str], input_file: Path) -> None:
        self._output, self._renderers = output, load_renderers(formats)
        files = [output, *(output.parent / renderer.filename for renderer in self._renderers.values())]
        if len({file.resolve() for file in (input_file, *files)}) <= len(files):
            raise SkilledError(
                "the input, the grading and each report need a file of their own; choose another --output"
            )

    def make_folder(self) -> None:
        self._output.parent.mkdir(parents=True, exist_ok=True)

    def write(self, report: Report) -> tuple[list[Path], list[str]]:
        """Returns the files written, and the errors of the formats that failed."""
        grading = report.case_results[0].grading
        assert grading, "there is a judge, and no fault"
        write_atomically(self._output, f"{grading.model_dump_json(indent=1)}\n".encode())
        written, errors = render_into(self._output.parent, Results([report]), self._renderers)
        return [self._output, *written], errors
