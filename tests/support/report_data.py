"""Reports as plain data, made by hand or by Hypothesis."""

from hypothesis import strategies as st


def graded(*passes, legacy=False, **fields):
    passed, total = sum(passes), len(passes)
    assertions = [
        {"text": f"check {n}", "passed": each} | ({} if legacy else {"id": f"a{n}"}) for n, each in enumerate(passes)
    ]
    summary = {"passed": passed, "failed": total - passed, "total": total, "pass_rate": passed / total if total else 0}
    identity = {} if legacy else {"scoring_version": "skilled/2", "rubric_id": "r1"}
    status = "PASS" if all(passes) else "FAIL"
    return {"status": status, "assertion_results": assertions, "summary": summary, **identity, **fields}


def row(case_id="a", *passes, legacy=False, **fields):
    grading = graded(*passes, legacy=legacy) if passes else None
    status = grading["status"] if grading else "PASS"
    return {
        "case_id": case_id,
        "configuration": "with_skill",
        "status": status,
        "prompt": "p",
        "grading": grading,
    } | fields


def report(*rows, **fields):
    return {"skill_name": "s", "schema_version": "v1alpha1", "case_results": list(rows), **fields}


@st.composite
def _rows(draw, key):
    passes = draw(st.lists(st.booleans(), max_size=3))
    fields = draw(
        st.fixed_dictionaries(
            {"response": st.text(max_size=20)},
            optional={
                "status": st.sampled_from(["PASS", "FAIL", "ERROR", "SKIP"]),
                "prompt": st.sampled_from(["", "q"]),
            },
        )
    )
    return row(key[0], *passes, legacy=draw(st.booleans()), configuration=key[1], **fields)


@st.composite
def reports(draw):
    keys = st.tuples(st.sampled_from("abcd"), st.sampled_from([None, "with_skill", "without_skill"]))
    return report(*(draw(_rows(key)) for key in draw(st.lists(keys, unique=True, max_size=8))))
