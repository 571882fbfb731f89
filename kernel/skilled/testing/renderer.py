"""What every renderer must do. A format may leave things out, but what it shows must be true.

class TestMine(RendererConformance):
    def renderer(self):
        return Mine()
"""

import os
from pathlib import Path

import pytest

from skilled.contract.compare import compare_runs
from skilled.contract.folders import RESULT, VERDICT
from skilled.contract.report import Row
from skilled.contract.scoring import Check, Findings, score
from skilled.plugin.renderer import Renderer, Results
from skilled.testing.failures import require, require_equal, without_error
from skilled.testing.results import AWKWARD, kinds_of_run, report, row

KINDS = list(kinds_of_run("plain"))


_UNKNOWN = "Show it as unknown, or leave the figure out altogether."


class RendererConformance:
    """The tests of a renderer. Subclass it as `TestSomething`, and write `renderer` and perhaps `read`."""

    def renderer(self) -> Renderer:
        """A new instance each time."""
        raise NotImplementedError

    def read(self, written: str) -> str:
        """The text that a reader would see. For a format with a syntax, parse it, and fail if it is malformed."""
        return written

    def _rendered(self, results: Results, renderer: Renderer | None = None) -> str:
        change = "Allow for a run with no rows, and for every optional field of a row to be None."
        with without_error("`render` to show any run", change):
            written = (renderer or self.renderer()).render(results)
        require(isinstance(written, str), "`render` to return text", written, "Return the report as a `str`.")
        return written

    def _read(self, written: str) -> str:
        with without_error("a report that `read` can parse", "Escape all text from users and agents for the format."):
            return self.read(written)

    def _shown(self, *rows: Row, **fields: object) -> str:
        return self._read(self._rendered(Results([report(rows, "greeter", **fields)])))

    def _compared(self, before: Results, after: Results) -> str | None:
        renderer = self.renderer()
        if type(renderer).render_comparison is Renderer.render_comparison:
            return None
        comparison = compare_runs(before.reports, after.reports)
        with without_error("`render_comparison` to show any two runs", "Allow for runs with no case in common."):
            return renderer.render_comparison(comparison, before, after)

    def test_its_file_is_its_own(self) -> None:
        name, taken = getattr(self.renderer(), "filename", ""), (RESULT, VERDICT, "benchmark.json")
        change = f"Set `filename` to a name with no folder, other than {', '.join(taken)}."
        require(name == Path(name).name and name not in ("", "..", *taken), "a file name of its own", name, change)

    @pytest.mark.parametrize("kind", KINDS)
    def test_awkward_text_in_every_field_leaves_it_well_formed(self, kind: str) -> None:
        self._check_well_formed(self._rendered(kinds_of_run(AWKWARD)[kind]))

    @pytest.mark.parametrize("kind", KINDS)
    def test_any_run_can_be_compared_unless_none_can(self, kind: str) -> None:
        runs = kinds_of_run(AWKWARD)
        for before, after in ((runs[kind], runs["single"]), (runs["repeated"], runs[kind])):
            if (written := self._compared(before, after)) is not None:
                self._check_well_formed(written)

    def _check_well_formed(self, written: str) -> None:
        with without_error("text that can be saved as UTF-8", "Escape the names of files that are not UTF-8."):
            written.encode()
        controls = sorted({"\0", "\x1b"} & set(written))
        change = "Pass text from users and agents through `skilled.errors.printable`."
        require(not controls, "no control character in the report", controls, change)
        self._read(written)

    @pytest.mark.parametrize("name", ["refund-day-30", "возврат-退款", "<b>a&amp;b<b>", "*a*_b_[c](d)`e|f"])
    def test_a_failed_case_is_named_as_it_was_written(self, name: str) -> None:
        shown = self._shown(row("fine"), row(name, False))
        change = "Show each failed `case_id`, escaped once, and have `read` undo the escaping."
        require(name in shown, f"the failed case {name!r} in the report", shown, change)

    def test_a_regression_is_named(self) -> None:
        before, after = (Results([report([row("refund-day-30", passed)])]) for passed in (True, False))
        if (written := self._compared(before, after)) is not None:
            shown = self._read(written)
            require("refund-day-30" in shown, "the case 'refund-day-30'", shown, "Name each case that regressed.")

    def test_a_failure_does_not_look_like_a_pass(self) -> None:
        _require_different(
            self._shown(row("one", False)), self._shown(row("one")), "a failure and a pass", "Show `status`."
        )

    def test_missing_data_does_not_look_like_a_failure(self) -> None:
        lost = self._shown(row("one", status="ERROR", grading=None, error_kind="infrastructure"))
        failed = self._shown(row("one", status="FAIL", grading=None))
        _require_different(
            lost, failed, "missing data and a failure", "Show `status`, or mark a row that `is_missing`."
        )

    def test_an_incomplete_run_does_not_look_complete(self) -> None:
        stopped = self._shown(row("one"), complete=False, stop_reason="interrupted", planned_trials=2)
        whole = self._shown(row("one"), planned_trials=2)
        _require_different(stopped, whole, "a stopped run and a whole one", "Say so when a report is not `complete`.")

    def test_unknown_usage_does_not_look_like_none(self) -> None:
        unknown, none, some = (
            self._shown(row("one", False, usage_status=status, input_tokens=tokens))
            for status, tokens in (("unavailable", 0), ("reported", 0), ("reported", 50_000))
        )
        if none != some:
            _require_different(unknown, none, "a `usage_status` of 'unavailable' and 0 tokens", _UNKNOWN)

    def test_unknown_cost_does_not_look_free(self) -> None:
        unknown, free, dear = (self._shown(row("one", False, cost_usd=cost)) for cost in (None, 0.0, 5.0))
        if free != dear:
            _require_different(unknown, free, "a `cost_usd` of None and one of 0", _UNKNOWN)

    def test_a_skipped_assertion_does_not_look_failed(self) -> None:
        skipped, failed = (
            self._shown(row("one", False, grading=score("rubric", Findings([Check(1, "first", False), second]))))
            for second in (Check(2, "thanks the customer", False, skipped=skip) for skip in (True, False))
        )
        if "thanks the customer" in failed:
            _require_different(skipped, failed, "a skipped assertion and a failed one", "Mark one that is `skipped`.")

    def test_it_keeps_nothing_from_one_report_to_the_next(self) -> None:
        renderer = self.renderer()
        self._rendered(Results([report([row("earlier-case", False)])]), renderer)
        second = self._rendered(Results([report([row("one", False)])]), renderer)
        change = "Build the text in local variables, since one renderer writes several reports."
        require("earlier-case" not in second, "no 'earlier-case' in a later report", second, change)

    def test_it_only_returns_text(
        self, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]
    ) -> None:
        monkeypatch.chdir(tmp_path)
        results = kinds_of_run("plain")["repeated"]
        self._rendered(results)
        is_same = results.reports == kinds_of_run("plain")["repeated"].reports
        change = "Sort or edit a copy, since the other formats show the same objects."
        require(is_same, "the reports to be left as they were", results.reports, change)
        require_equal(os.listdir(), [], "the files that it wrote", "Return the text: skilled writes the file.")
        require_equal(capfd.readouterr().out, "", "what it printed", "Return the text, and print nothing.")


def _require_different(one: str, other: str, subjects: str, change: str) -> None:
    require(one != other, f"different reports for {subjects}", {"both": one}, change)
