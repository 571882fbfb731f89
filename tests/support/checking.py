"""Reading the report of `skilled check` in tests."""


def found(report):
    """Each case's verdict and the kinds of its findings, a proven one in capitals."""
    return {
        case.id: [
            case.verdict,
            *dict.fromkeys(each.kind.upper() if each.proven else each.kind for each in case.findings),
        ]
        for case in report.cases
    }


def case_of(report, case_id):
    return next(case for case in report.cases if case.id == case_id)


def messages(report, case_id):
    case = case_of(report, case_id)
    return "\n".join([*(each.message for each in case.findings), *case.missing, *case.not_tried])
