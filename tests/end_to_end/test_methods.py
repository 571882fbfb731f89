"""Each front end gives the statistics behind an answer, and only on request."""

from skilled import api
from support.mcp_client import served


def test_the_methods_come_on_request(project):
    project.suite()
    project.case("a")
    assert "pass^2" in project.skilled("-v", "run", "--iteration=2", expect=0).out
    assert "pass^2" in project.skilled("report", "-v", expect=0).out
    assert "pass^2" not in project.skilled("report", env={"SKILLED_VERBOSE": "1"}, expect=0).out
    outcome = api.run(api.Request(path=project.root, iterations=2, formats=["text"], verbose=True))
    assert "pass^2" in outcome.files[0].read_text()
    with served(project.root, "--allow-execution", env=project.env) as server:
        reply = server.call("run", dryRun=False, iterations=2)
        methods = " ".join(server.call("results", runId=reply["runId"], methods=True)["methods"])
    assert "methods" not in reply and "pass^2" in methods and "95% interval" in methods
