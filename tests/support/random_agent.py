"""A shell agent that does random things to its workspace, and a listing of all that can be known of the result."""

import random

# As printf formats. Two are not UTF-8, and two differ only in how an accent is encoded.
NAMES = ["a", "b.txt", "c d", "-rf", ".hidden", r"line\nbreak", r"\377x", r"\376x", r"caf\303\251", r"cafe\314\201"]
NAMES += ["it\\047s", "*", r"back\\slash", "n" * 120, "given", "made"]
SKILL_FOLDER = ".claude/skills/greeter"
# Each program is started once for all the files. Names are shown in ASCII, and the last line is of their real bytes.
LISTING = r"""
pwd -P
each() { find . -path ./.claude -prune -o -path ./inputs -prune -o ! -name . "$@"; }
listing=$({
    each -type l -exec stat -c "%y link %N %y" {} +
    each -type d -exec stat -c "%y folder %a %n %y %a" {} +
    each -type f -exec stat -c "%y file %a %h %n %y %a %h" {} + -exec md5sum {} +
    each -type f -links +1 -exec sh -c 'for path; do
        printf "%s is %s\n" "$path" "$(find . -inum "$(stat -c %i "$path")" | sort | md5sum)"
    done' sh {} +
} | LC_ALL=C sort)
printf '%s\n' "$listing" | tr -c ' -~\n' '?'
printf %s "$listing" | md5sum
"""
SET_UP = """mkdir -p made/deep empty; head -c 70000 /dev/urandom >made/deep/random; date +%s%N >made/stamp
ln -s "$PWD/made/stamp" made/link; ln made/stamp made/twin; : >"made/$(od -An -N4 -tx4 /dev/urandom | tr -d ' ')"
"""
GIVEN = {"given/a": "one\n", "given/b.txt": "two\n", "b.txt": "three\n"}


def random_steps(seed):
    """Shell commands. Many fail, as an agent's do."""
    chance, paths = random.Random(seed), [*GIVEN, "made/stamp", "made/twin", "made/deep", "made/deep/random", "empty"]

    def quoted(path):
        return f"\"$(printf './{path}')\""

    def old():
        return quoted(chance.choice(paths))

    def new():
        folder = chance.choice(["", *(f"{path}/" for path in paths if path.count("/") < 2)])
        paths.append(folder + chance.choice(NAMES))
        return f'mkdir -p {quoted(folder)}; path={quoted(paths[-1])}; [ -L "$path" ] ||'

    def content():
        return f"head -c {chance.choice([0, 1, 5000, 5000, 1_200_000])} /dev/urandom"

    targets = ["/no/such/place", "../../no-such-place", "missing", "$PWD/missing", "$PWD/b.txt", "b.txt"]
    actions = [
        lambda: f'{new()} {content()} >"$path"',
        lambda: f'{new()} {content()} >"$path"',
        lambda: f'{new()} mkdir "$path"',
        lambda: f'{new()} ln -s "{chance.choice(targets)}" "$path"',
        lambda: f'{new()} {{ [ -L {(first := old())} ] || ln {first} "$path"; }}',
        lambda: f'{new()} mv {old()} "$path"',
        lambda: f"[ -L {(path := old())} ] || echo more >>{path}",
        lambda: f"rm -rf {old()}",
        lambda: f"rm -f {(path := old())} && mkdir {path} && : >{path}/inner",
        lambda: f"rm -rf {(path := old())} && echo file >{path}",
        lambda: f"chmod {chance.choice(['600', '700', '755', '444', '555', '1777', '750'])} {old()}; chmod -R u+rX .",
        lambda: f"touch -c -h -t {chance.randint(1990, 2035)}01020304 {old()}",
    ]
    return "\n".join(f"({chance.choice(actions)()}) 2>/dev/null" for _ in range(40))
