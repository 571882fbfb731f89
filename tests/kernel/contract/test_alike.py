"""What would be said of many Skills is said once."""

from skilled.contract.alike import about_cases, each_once


def about(name, problem):
    return name, f"skills/{name}/evals/eval.yaml:{len(name)}: {problem}"


def test_messages_that_differ_by_the_skill_and_its_file_are_one():
    messages = [about(name, f"{name} has no plugin") for name in ("pdf", "mail", "maps")]
    assert each_once(messages) == [f"pdf: {messages[0][1]}\n  And 2 more like it, in mail, maps"]
    assert each_once([("pdf", "no pdf tool"), ("mail", "no pdf tool")]) == ["pdf, mail: no pdf tool"]


def test_details_are_left_out_only_where_many_skills_have_them():
    many = [about(f"s{number}", f"case 'c{number}' has no checks") for number in range(100)]
    assert [len(each.splitlines()) for each in each_once([*many, about("s1", "is empty")])] == [2, 1]
    assert len(each_once(many[:3])) == 3
    assert len(each_once([("pdf", message) for _, message in many])) == 100


def test_the_cases_that_a_message_concerns_do_not_make_it_another():
    messages = [(name, about_cases("a key is unknown", ids)) for name, ids in (("pdf", "abcde"), ("mail", "f"))]
    assert each_once(messages) == ["pdf: a key is unknown (cases: a, b, c and 2 more)\n  And 1 more like it, in mail"]
