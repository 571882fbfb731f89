"""Reading a judge's criteria for what they ask about. It goes by their words, so it proves nothing."""

import re
from collections.abc import Iterator

from skilled.plugin import Case, Grader
from skilled_plugins.authoring.checking.report import Finding
from skilled_plugins.settings.undecidable import why_undecidable
from skilled_plugins.wording import one_line

_ACTIONS = re.compile(
    r"(?i)\b(?:tools?|commands?|transcript|runs?|ran|running|execut\w+|calls?|called|invok\w+|reads?|opens?|opened"
    r"|search\w*|fetch\w*|inspect\w*|attempts?|checks|checked|verif(?:y|ies|ied)|consult\w*|looks? (?:up|at)"
    r"|before|first)\b|工具|命令|运行|执行|调用|读取|先"
)
_NEGATION = re.compile(
    r"(?i)\b(?:no|not|never|nothing|none|without|avoid\w*|unchanged|preserve\w*|free of)\b|n't\b|[不没无未]"
)


def criteria_of(judge: Grader) -> tuple[str, ...]:
    return tuple(map(str, getattr(judge, "criteria", ()))) if judge.agent else ()


def is_about_actions(criterion: str) -> bool:
    """Whether it may take the tool calls to decide."""
    return bool(_ACTIONS.search(criterion))


def is_negative(criterion: str) -> bool:
    """Whether doing nothing may rightly meet it."""
    return bool(_NEGATION.search(criterion))


def undecidable_criteria(case: Case, skill_name: str) -> Iterator[Finding]:
    for judge in case.checks.judges:
        has_references = getattr(judge, "skills", ()) or getattr(getattr(judge, "context", None), "attachments", ())
        for criterion in criteria_of(judge):
            if why := why_undecidable(criterion, skill_name, bool(has_references)):
                yield Finding(kind="undecidable_criterion", message=f'The criterion "{one_line(criterion)}" {why}.')
