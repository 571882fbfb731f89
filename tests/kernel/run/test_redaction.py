"""Credentials in files of every kind, and stored work whose credential is gone."""

import base64
import bz2
import gzip
import io
import json
import lzma
import random
import re
import subprocess
import tarfile
import zipfile
import zlib

import pytest

from skilled.contract.evidence import Evidence
from skilled.contract.file import CHUNK_BYTES, Attributes, File
from skilled.contract.tree import Tree
from skilled.errors import SkilledError
from skilled.run.redaction.finding import secrets_in_trees
from skilled.run.redaction.hiding import Redactor
from skilled.run.redaction.revealing import Unredactor
from skilled.run.redaction.streams import replaced
from support.grading import agent_judge, grade, judge_calls, judge_engine, script, tool_use
from support.project import rules, says

SECRET = "madeup_q7Zp2LmX9vRt4KwB8nYc"
MARKERS = {SECRET: "[redacted KEY]"}


def in_tar(data):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        for name, content in (("first", b"hello"), ("second", data)):
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def in_zip(data):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("first", b"hello")
        archive.writestr("word/document.xml", data)
    return stream.getvalue()


def in_git(data):
    return zlib.compress(b"blob %d\0" % len(data) + data)


def in_png(data, start=b"zTXtComment\0\0"):
    return b"\x89PNG\r\n\x1a\n" + random.Random(2).randbytes(20_000) + start + zlib.compress(data) + b"IEND"


def in_pdf(data):
    return b"%PDF-1.7\n1 0 obj <<>> stream\nx broken endstream" + bytes(20_000) + b"stream\r\n" + zlib.compress(data)


def in_runs(data):
    return in_zip(b"<w:p>%s</w:p>" % b"".join(b"<w:r><w:t>%s</w:t></w:r>" % run for run in re.findall(b".{1,5}", data)))


def in_two_members(data):
    return gzip.compress(data[:-9]) + gzip.compress(data[-9:])


def hidden(**files):
    return Redactor(MARKERS).evidence(Evidence(written=Tree({name: File(data) for name, data in files.items()})))


def test_a_packed_file_is_withheld_only_if_it_holds_a_credential_at_any_depth():
    chance = random.Random(7)
    packers = [
        in_tar,
        in_zip,
        in_git,
        in_two_members,
        gzip.compress,
        bz2.compress,
        lambda x: lzma.compress(x, preset=0),
    ]
    for _ in range(80):
        clean = b"text" + chance.randbytes(chance.choice([10, 40_000])) + bytes(chance.choice([0, CHUNK_BYTES - 20]))
        leaky = clean + SECRET.encode()
        for pack in chance.choices(packers, k=chance.randint(1, 3)):
            clean, leaky = pack(clean), pack(leaky)
        evidence = hidden(clean=clean, leaky=leaky)
        assert evidence.written["clean"] == File(clean)
        assert evidence.written["leaky"].kind == "listed"
        assert b"holds a credential" in evidence.written["leaky"].data
        assert Unredactor(MARKERS).evidence(evidence).written["leaky"] == File(leaky)


@pytest.mark.parametrize(
    "pack",
    [
        in_zip,
        in_runs,
        in_pdf,
        in_png,
        lambda data: in_png(data, b"iTXtXML:com.adobe.xmp\0\1\0\0\0"),
        lambda data: gzip.compress(in_tar(in_zip(in_png(data)))),
        lambda data: b"#!/usr/bin/env python3\n" + in_zip(data),
        lambda data: b"\xff\xd8\xff\xe1Exif\0\0\xff" + data.decode().encode("utf-16-be") + b"\xff",
        lambda data: in_zip(base64.encodebytes(b"#" * 40 + b" " + data)),
    ],
)
def test_a_key_in_a_document_or_a_picture_is_found_in_a_skill_and_withheld_from_a_trial(pack):
    leaky, clean = pack(f"api_key: {SECRET}".encode()), pack(b"api_key: none")
    assert secrets_in_trees([Tree({"a": File(leaky), "b": File(clean)})]) == {"a": SECRET}
    markers = MARKERS | {base64.b64encode(SECRET[1:25].encode()).decode(): "[redacted KEY, in base64]"}
    files = Redactor(markers).tree(Tree({"leaky": File(leaky), "clean": File(clean)}))
    assert (files["leaky"].kind, files["clean"]) == ("listed", File(clean))


@pytest.mark.parametrize("line", ["{}\n", "    {}\r\n", "    12\t{}\n", "+{}\n", "# {}\n", '  "{}" \\\n'])
@pytest.mark.parametrize("written", [str, json.dumps])
def test_a_credential_that_is_broken_over_lines_is_hidden_and_comes_back(line, written):
    for secret in (SECRET, SECRET + "+" + random.Random(4).randbytes(50).hex()):
        hide, reveal = Redactor(markers := {secret: "[redacted KEY]"}), Unredactor(markers)
        for before in range(30, 66):
            text = written("".join(map(line.format, re.findall(".{1,64}", f"{'~' * before}{secret}~~"))))
            stored = hide.evidence(Evidence(final_message=text, written=Tree({"a": File(text.encode())})))
            assert not re.search("[A-Za-z]", re.sub(r"\[redacted KEY[^]]*]|\\[rnt]", "", stored.final_message))
            assert stored.written["a"].kind == ("file" if secret in text else "listed")
            real = reveal.evidence(stored)
            assert (real.final_message, real.written["a"].data) == (text, text.encode())


def test_a_file_whose_preview_would_spell_out_a_credential_is_withheld():
    from support.documents import pdf

    wrapped = f"{SECRET[:9]}) Tj 0 -30 Td ({SECRET[9:]}"
    leaky = {"wrapped": pdf(wrapped), "wide": f"key,{SECRET}".encode("utf-16")}
    evidence = hidden(**leaky, clean=pdf(), wide_and_clean="key".encode("utf-16"), damaged=b"%PDF-1")
    assert {name for name, file in evidence.written.items() if not file.regular} == leaky.keys()
    assert Unredactor(MARKERS).evidence(evidence).written["wrapped"] == File(leaky["wrapped"])


def test_a_file_that_cannot_be_searched_is_withheld_and_its_neighbours_are_not():
    deep = b"text"
    for _ in range(20):
        deep = gzip.compress(deep)
    huge = gzip.compress(gzip.compress(bytes(2**24)) * 10_000)
    cut = gzip.compress(SECRET.encode() + random.Random(1).randbytes(999))[:-500]
    files = hidden(deep=deep, huge=huge, cut=cut, zstd=b"\x28\xb5\x2f\xfd...", fine=in_zip(b"a"), text=b"x^2").written
    assert [name for name, file in files.items() if file.regular] == ["fine", "text"]


@pytest.mark.parametrize("leaks", [True, False])
@pytest.mark.parametrize("offsets", ["true", "false"])
def test_a_credential_is_found_where_git_keeps_only_its_difference_from_a_placeholder(tmp_path, leaks, offsets):
    def git(*words):
        settings = ["-c", "user.name=a", "-c", "user.email=a@b", "-c", f"repack.useDeltaBaseOffset={offsets}"]
        subprocess.run(["git", *settings, *words], cwd=tmp_path, check=True, capture_output=True)

    git("init")
    filler = random.Random(3).randbytes(3000).hex()
    for value in (SECRET if leaks else "none", "madeup_" + "x" * 99):
        (tmp_path / "settings").write_text(f"{filler}\nKEY={value}\n{filler[::-1]}")
        git("add", ".")
        git("commit", "-m", "a")
    git("gc")
    git("bundle", "create", "all.bundle", "--all")
    (pack,) = tmp_path.glob(".git/objects/pack/*.pack")
    files = hidden(pack=pack.read_bytes(), bundle=(tmp_path / "all.bundle").read_bytes()).written
    assert [file.kind for file in files.values()] == ["listed" if leaks else "file"] * 2


def test_replacing_in_chunks_equals_replacing_at_once():
    chance, new = random.Random(5), {b"abc": b"1", b"abcab": b"22"}
    for _ in range(500):
        data, size = bytes(chance.choices(b"abc", k=40)), chance.randint(1, 9)
        chunks = [data[start : start + size] for start in range(0, len(data), size)]
        assert b"".join(replaced(chunks, new, new.get)) == b"".join(replaced([data], new, new.get))
    assert b"".join(replaced([b"xab", b"cabab", b"c"], new, new.get)) == b"x221"


def test_names_links_and_attributes_come_back_as_they_were():
    file = File(f"a {SECRET}".encode(), "executable", 0o700, 5)
    written = {SECRET: file, "same": file.with_attributes(Attributes(0o700, 5, SECRET)), "to": File(file.data, "link")}
    evidence = Evidence(written=Tree(written), deleted=[SECRET], attributes={SECRET: Attributes(hard_link=SECRET)})
    stored = Redactor(MARKERS).evidence(evidence)
    real = Unredactor(MARKERS).evidence(stored)

    def described(each):
        return (
            [(path, file.data, file.attributes) for path, file in each.written.items()],
            each.deleted,
            each.attributes,
        )

    assert SECRET not in repr(described(stored))
    assert described(real) == described(evidence)


def test_a_file_of_a_stored_skill_whose_key_is_gone_is_not_kept():
    stored = Tree({"a.ini": File(b"[redacted a.ini]"), "b.ini": File(b"[redacted b.ini]"), "c": File(b"[redacted]")})
    real = Unredactor({SECRET: "[redacted a.ini]"}).tree(stored)
    assert (real["a.ini"].data, real["b.ini"].kind, real["c"]) == (SECRET.encode(), "listed", stored["c"])


def test_an_agent_that_writes_a_marker_itself_gains_nothing():
    evidence = Redactor(MARKERS).evidence(Evidence(sample_id="1", final_message="[redacted KEY] [redacted OTHER]"))
    real = Unredactor(MARKERS).evidence(evidence)
    assert (real.final_message, real.unrevealed) == (evidence.final_message, {})


def test_a_marker_in_a_run_of_format_1_is_known_by_its_name():
    written = Tree({"a": File(b"[redacted OTHER]")})
    real = Unredactor(MARKERS).evidence(Evidence(sample_id="1", final_message="[redacted KEY]", written=written))
    assert (real.final_message, real.written["a"].kind) == (SECRET, "listed")


def test_a_rule_on_a_tool_call_needs_only_the_arguments_that_it_names():
    call = tool_use("Bash", {"command": "echo [redacted KEY]", "timeout": 5})
    evidence = Evidence(transcript=call, unrevealed={"[redacted KEY]": "it is gone"})
    assert grade(rules({"tool_called": {"name": "Bash", "args": {"timeout": 9}}}), evidence).status == "FAIL"
    with pytest.raises(SkilledError, match="it is gone"):
        grade(rules({"tool_called": {"name": "Bash", "args": {"command": f"echo {SECRET}"}}}), evidence)


def test_only_the_first_grading_by_scripts_and_gates_has_a_withheld_file(project):
    agent = 'echo "$SETTING" >config; git add config; git commit -qm add; tar czf dist.tgz config; rm config; echo done'
    context = {"git": {"init": True}}
    project.suite(project.shell_agent(agent), environment={"pass_env": ["SETTING"]})
    check = f"git show HEAD:config | grep -q {SECRET} && tar xzOf dist.tgz | grep {SECRET}"
    project.case("script", context=context, judge=script(project, "evals/check.sh", check), collect_artifacts=["*.tgz"])
    project.case("exists", context=context, expect={"files_exist": ["dist.tgz"], "must_contain": ["done"]})
    project.case("judged", context=context, judge=agent_judge(judge_engine(project), "Says done"))
    project.env["SETTING"] = SECRET
    project.run(expect=0)
    assert "dist.tgz" not in judge_calls(project)[0]["files"]
    assert not list(project.output.rglob("*.tgz"))
    with tarfile.open(project.iteration() / "script/with_skill/changes.tar") as archive:
        objects = [archive.extractfile(each).read() for each in archive if each.isfile() and "/objects/" in each.name]
        assert "written/dist.tgz" not in archive.getnames()
    assert objects
    assert SECRET.encode() not in b"".join(map(zlib.decompress, objects)) + project.stored_bytes()
    project.skilled("regrade", project.iteration())
    assert project.statuses() == {"script": "ERROR", "exists": "PASS", "judged": "PASS"}
    assert "holds a credential" in project.rows()["script"]["error"]


def test_a_check_that_needs_a_credential_which_is_gone_is_missing_data(project):
    agent = 'echo fine >clean; if [ "$1" = file ]; then echo "$SETTING" >leak; else echo "done $SETTING"; fi'
    project.suite(project.shell_agent(agent), environment={"pass_env": ["SETTING"]})
    project.case("gate", expect={"must_not_contain": ["madeup_"]})
    project.case("rule", judge=rules(failure=[{"output_matches": {"all": [r"madeup_\w+"]}}]))
    project.case("script", judge=script(project, "evals/a.sh", '! grep -q madeup_ "$EVAL_FINAL_MESSAGE_PATH"'))
    project.case("script-on-files", "file", judge=script(project, "evals/b.sh", "! grep -qr madeup_ ."))
    project.case("file", "file", expect={"file_contains": [{"path": "leak", "content": "other"}]})
    needy = ["gate", "rule", "script", "script-on-files", "file"]
    project.case("word", expect={"must_contain": ["done"]}, judge=rules(says("done")))
    project.case("other-file", "file", expect={"file_contains": [{"path": "clean", "content": "fine"}]})
    project.case("other-script", judge=script(project, "evals/c.sh", "grep fine clean"))
    others = dict.fromkeys(["word", "other-file", "other-script"], "PASS")
    project.run(env={"SETTING": SECRET}, expect=1)
    for variables, reason in (({}, "is not set now"), ({"SETTING": SECRET[::-1]}, "has changed since")):
        project.skilled("regrade", project.iteration(1), env=variables)
        assert project.statuses() == dict.fromkeys(needy, "ERROR") | others
        assert all(project.rows()[case]["error"].endswith(reason) for case in needy)
    project.skilled("regrade", project.iteration(), env={"SETTING": SECRET})
    assert project.statuses() == project.statuses(1) == dict.fromkeys(needy, "FAIL") | others
