"""A third party's grader knows nothing of markers."""

from contextlib import closing
from dataclasses import replace

from skilled.api import load_suite
from skilled.contract.evidence import Evidence
from skilled.plugin import Arm, Check, Checks, Findings, Grader, Trial
from skilled.run.bench import Bench
from skilled.run.setup import Setup


class NoLeak(Grader):
    def grade(self, work):
        return Findings([Check("leak", "leaks nothing", "ghp_" not in work.evidence.final_message)])


def test_it_is_never_given_a_response_whose_credential_is_gone(project):
    project.case("a")
    suite = load_suite(project.suite())
    trial = Trial(
        replace(suite.cases[0], checks=Checks(judges=(NoLeak(type="no_leak"),))),
        Arm.of("with_skill", "candidate", suite.agents[0]),
    )
    evidence = Evidence(final_message="[redacted GONE]", redactions={"[redacted GONE]": "0000"})
    with closing(Bench(Setup.of(suite))) as bench:
        row = bench.grade(trial, evidence)
        assert (row.status, row.error_kind) == ("ERROR", "grader")
        assert bench.grade(trial, evidence.model_copy(update={"final_message": "fine"})).status == "PASS"
