import subprocess

import pytest

# As bash calls a completion function when Tab is pressed.
PRESS_TAB = """
eval "$(_SKILLED_COMPLETE=bash_source skilled)"
function=$(complete -p skilled | sed 's/.*-F \\([^ ]*\\).*/\\1/')
COMP_WORDS=(skilled "$@") COMP_CWORD=$#
$function skilled
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["doc"], "doctor"),
        (["run", "--dry"], "--dry-run"),
        (["run", "--sandbox", "bub"], "bubblewrap"),
        (["init", "--engine", "cla"], "claude_code"),
        (["schema", "ver"], "verdict"),
    ],
)
def test_bash_completes(project, words, offered):
    done = subprocess.run(["bash", "-c", PRESS_TAB, "bash", *words], env=project.env, capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (offered, "")
