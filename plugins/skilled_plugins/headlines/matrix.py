"""Which model or engine should I use?"""

from skilled.contract.benchmark import tally
from skilled.contract.coverage import skill_went_untested
from skilled.contract.matrix import Matrix
from skilled.plugin import Results
from skilled_plugins.headlines import Tone
from skilled_plugins.matrix_wording import MatrixWords


def matrix_answer(results: Results, matrix: Matrix) -> tuple[Tone, str]:
    """The answer of a run on several arms. Failures do not make a favourable one look bad."""
    stopped, rows = not all(report.complete for report in results.reports), results.rows
    tested = (line.arm for line in matrix.lines if line.role == "candidate")
    counts = [tally([row for row in rows if row.arm == arm]) for arm in tested]
    is_incomplete = stopped or (skill_went_untested(results.reports) and not any(each.failed for each in counts))
    tone: Tone = "warn" if is_incomplete or any(each.missing or not each.graded for each in counts) else "good"
    if any(each.failed for each in counts):
        answer = next((each.answer for each in matrix.substitutions if each.is_cheaper), None)
        tone = "bad" if answer == "worse" or not any(each.passed for each in counts) else "warn"
    return tone, "Incomplete: " * is_incomplete + MatrixWords(matrix).headline()
