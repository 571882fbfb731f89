"""The formats through the installed command."""

import json

from junitparser import JUnitXml

from support.project import rules, says

FORMATS = [word for name in ("json", "html", "markdown", "junit", "text") for word in ("--format", name)]
FILES = ["report.json", "report.html", "report.md", "report.xml", "report.txt"]


def test_awkward_output_in_an_ascii_locale_reaches_every_format_as_text(project):
    project.suite(project.python_agent(r'answer("</script> \x1b[2J \x00 退款")'))
    project.case("odd", judge=rules(says("hello")))
    result = project.run(*FORMATS, env={"LANG": "C", "LC_ALL": "C"}, expect=1)
    written = {name: (project.iteration() / name).read_text("utf-8") for name in FILES}
    for text in (result.out, *written.values()):
        assert "退款" in text
        assert not {"\x1b", "\0"} & set(text)
    assert result.out.startswith(written["report.txt"])
    assert json.loads(written["report.json"]) == project.report()
    assert JUnitXml.fromfile(str(project.iteration() / "report.xml")).failures == 1

    project.skilled("report", project.iteration() / "result.json", *FORMATS, "--output-dir", "again", expect=0)
    assert {name: (project.root / "again" / name).read_text("utf-8") for name in FILES} == written


def test_a_report_with_almost_no_fields_renders_and_compares(project):
    for name, status in (("before.json", "PASS"), ("after.json", "ERROR")):
        project.write(name, json.dumps({"case_results": [{"case_id": "only-case", "status": status}]}))
    project.skilled("report", "after.json", *FORMATS, expect=0)
    assert all("only-case" in (project.root / name).read_text("utf-8") for name in FILES)
    for name in ("text", "markdown", "html"):
        out = project.skilled("compare", "before.json", "after.json", "--format", name, expect=0).out
        assert "Possible regression: 1 of 1 case did worse" in out
    refused = project.skilled("compare", "before.json", "after.json", "--format", "junit", expect=1)
    assert (refused.out, "cannot show a comparison" in refused.err) == ("", True)


def test_a_format_that_cannot_be_written_loses_nothing_else(project):
    project.suite(project.shell_agent(f"mkdir {project.output}/iteration-1/report.html; echo hello"))
    project.case("greets", judge=rules(says("hello")))
    result = project.run(*FORMATS, expect=1)
    assert "the format 'html' failed" in result.err
    assert project.statuses() == {"greets": "PASS"}
    assert (project.iteration() / "report.xml").is_file()
