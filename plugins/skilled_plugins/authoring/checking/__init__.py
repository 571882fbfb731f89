"""Testing a suite's checks and judges, with no call to the agent under test. See docs/checking.md."""

from skilled_plugins.authoring.checking.options import CheckOptions, JudgeChoice
from skilled_plugins.authoring.checking.report import CaseCheck, CheckReport, Finding, JudgeCheck, SuiteCheck
from skilled_plugins.authoring.checking.running import check, check_suite
from skilled_plugins.authoring.checking.text import describe

__all__ = [
    "CaseCheck",
    "CheckOptions",
    "CheckReport",
    "Finding",
    "JudgeCheck",
    "JudgeChoice",
    "SuiteCheck",
    "check",
    "check_suite",
    "describe",
]
