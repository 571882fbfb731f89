import json

import pytest
from junitparser import JUnitXml

from skilled.plugin import Renderer
from skilled.testing.renderer import RendererConformance
from skilled_plugins.renderers.html import Html
from skilled_plugins.renderers.json import JsonReport
from skilled_plugins.renderers.junit import JUnit
from skilled_plugins.renderers.markdown import Markdown
from skilled_plugins.renderers.text import TextReport
from support.reports import Page


class TestText(RendererConformance):
    renderer = TextReport


class TestJson(RendererConformance):
    renderer = JsonReport

    def read(self, written):
        return str(json.loads(written))


class TestMarkdown(RendererConformance):
    renderer = Markdown

    def read(self, written):
        return Page.from_markdown(written).text


class TestJUnit(RendererConformance):
    renderer = JUnit

    def read(self, written):
        tests = [test for suite in JUnitXml.fromstring(written.encode()) for test in suite]
        return str([(test.name, test.system_out, [(type(one), one.text) for one in test.result]) for test in tests])


class TestHtml(RendererConformance):
    renderer = Html

    def read(self, written):
        """The details are JSON until a browser shows them: see test_html.py."""
        data = written.partition('type="application/json">')[2].partition("</script>")[0]
        return Page(written).text + str(json.loads(data))


class Careless(Renderer):
    filename = "result.json"

    def render(self, results):
        return "\n".join(
            f"{row.case_id} {row.status == 'PASS'} {row.input_tokens} {row.cost_usd or 0.0} {row.response} "
            f"{[(item.text, item.passed) for item in row.grading.assertion_results] if row.grading else ''}"
            for row in results.rows
        )


@pytest.mark.parametrize(
    ("check", "arguments"),
    [
        ("test_its_file_is_its_own", []),
        ("test_awkward_text_in_every_field_leaves_it_well_formed", ["single"]),
        ("test_missing_data_does_not_look_like_a_failure", []),
        ("test_an_incomplete_run_does_not_look_complete", []),
        ("test_unknown_usage_does_not_look_like_none", []),
        ("test_unknown_cost_does_not_look_free", []),
        ("test_a_skipped_assertion_does_not_look_failed", []),
    ],
)
def test_the_suite_catches_a_careless_renderer(check, arguments):
    suite = RendererConformance()
    suite.renderer = Careless
    with pytest.raises(AssertionError):
        getattr(suite, check)(*arguments)
