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
from skilled.errors import SkilledError
from skilled.plugin.renderer import Renderer, Results
from skilled.testing.results import AWKWARD, kinds_of_run, report, row

KINDS = list(kinds_of_run("plain"))


class RendererConformance:
    """Subclass it as `TestSomething` and write `renderer`. If the format has a syntax, write `read` too."""

    def renderer(self) -> Renderer:
        raise NotImplementedError

    def read(self, written: str) -> str:
        """Parse what was written, failing if it is malformed, and return the text that a reader would see."""
        return written

    def _shown(self, *rows: Row, **fields: object) -> str:
        return self.read(self.renderer().render(Results([report(rows, "greeter", **fields)])))

    def _compared(self, before: Results, after: Results) -> str | None:
        try:
            return self.renderer().render_comparison(compare_runs(before.reports, after.reports), before, after)
        except SkilledError:
            assert type(self.renderer()).render_comparison is Renderer.render_comparison
            return None

    def test_its_file_is_its_own(self) -> None:
        name = self.renderer().filename
        assert name == Path(name).name
        assert name not in ("", "..", RESULT, VERDICT, "benchmark.json")

    @pytest.mark.parametrize("kind", KINDS)
    def test_awkward_text_in_every_field_leaves_it_well_formed(self, kind: str) -> None:
        self._check_well_formed(self.renderer().render(kinds_of_run(AWKWARD)[kind]))

    @pytest.mark.parametrize("kind", KINDS)
    def test_any_run_can_be_compared_unless_none_can(self, kind: str) -> None:
        runs = kinds_of_run(AWKWARD)
        for before, after in ((runs[kind], runs["single"]), (runs["repeated"], runs[kind])):
            if (written := self._compared(before, after)) is not None:
                self._check_well_formed(written)

    def _check_well_formed(self, written: str) -> None:
        assert not {0, 0x1B} & set(written.encode()), "a control character was written as it is"
        self.read(written)

    @pytest.mark.parametrize("name", ["refund-day-30", "возврат-退款", "<b>a&amp;b<b>", "*a*_b_[c](d)`e|f"])
    def test_a_failed_case_is_named_as_it_was_written(self, name: str) -> None:
        assert name in self._shown(row("fine"), row(name, False))

    def test_a_regression_is_named(self) -> None:
        before, after = (Results([report([row("refund-day-30", passed)])]) for passed in (True, False))
        written = self._compared(before, after)
        assert written is None or "refund-day-30" in self.read(written)

    def test_a_failure_does_not_look_like_a_pass(self) -> None:
        assert self._shown(row("one", False)) != self._shown(row("one"))

    def test_missing_data_does_not_look_like_a_failure(self) -> None:
        lost = row("one", status="ERROR", grading=None, error_kind="infrastructure")
        assert self._shown(lost) != self._shown(row("one", status="FAIL", grading=None))

    def test_an_incomplete_run_does_not_look_complete(self) -> None:
        stopped = self._shown(row("one"), complete=False, stop_reason="interrupted", planned_trials=2)
        assert stopped != self._shown(row("one"), planned_trials=2)

    def test_unknown_usage_does_not_look_like_none(self) -> None:
        unknown, none, some = (
            self._shown(row("one", False, usage_status=status, input_tokens=tokens))
            for status, tokens in (("unavailable", 0), ("reported", 0), ("reported", 50_000))
        )
        assert unknown != none or none == some

    def test_unknown_cost_does_not_look_free(self) -> None:
        unknown, free, dear = (self._shown(row("one", False, cost_usd=cost)) for cost in (None, 0.0, 5.0))
        assert unknown != free or free == dear

    def test_a_skipped_assertion_does_not_look_failed(self) -> None:
        skipped, failed = (
            self._shown(row("one", False, grading=score("rubric", Findings([Check(1, "first", False), second]))))
            for second in (Check(2, "thanks the customer", False, skipped=skip) for skip in (True, False))
        )
        assert skipped != failed or "thanks the customer" not in failed

    def test_it_keeps_nothing_from_one_report_to_the_next(self) -> None:
        renderer = self.renderer()
        renderer.render(Results([report([row("earlier-case", False)])]))
        assert "earlier-case" not in renderer.render(Results([report([row("one", False)])]))

    def test_it_only_returns_text(
        self, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]
    ) -> None:
        monkeypatch.chdir(tmp_path)
        results = kinds_of_run("plain")["repeated"]
        self.renderer().render(results)
        assert results.reports == kinds_of_run("plain")["repeated"].reports
        assert (os.listdir(), capfd.readouterr().out) == ([], "")
