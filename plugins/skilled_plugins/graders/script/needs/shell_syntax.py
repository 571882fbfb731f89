"""The simple commands of a shell script. It reads enough of the syntax to tell a command from an argument."""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"(?P<blank>(?:[ \t]|\\\n)+|#[^\n]*)|(?P<here><<-?(?!<))|(?P<inner>[<>]\()"
    r"|(?P<redirect>\d*(?:<<<|[<>]&|>>|>\||[<>])|&>>?)"
    r"|(?P<sum>\(\(.*?\)\))|(?P<definition>\([ \t]*\))|(?P<operator>;;&?|;&|&&|\|\||\|&|[;&|()\n])"
)
_PIECE = re.compile(r"""\\.|\$'(?:\\.|[^'\\])*'|'[^']*'|\$\(\(.*?\)\)|\$\{[^}]*\}|[^\s;&|()<>"`]""", re.DOTALL)
_QUOTED_PIECE = re.compile(r'\\.|\$\(\(.*?\)\)|\$\{[^}]*\}|[^"]', re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+(\[.*\])?\+?=")
_BEFORE_A_COMMAND = {"if", "then", "else", "elif", "fi", "while", "until", "do", "done", "!", "{", "}", "time", "esac"}
MAX_NESTING = 30


@dataclass
class ShellCommand:
    """One simple command, and where it stands in its script."""

    words: list[str] = field(default_factory=list)
    """Less their quotes, and less the assignments in front."""
    assignments: list[str] = field(default_factory=list)
    here_document: str = ""
    hides_errors: bool = False
    in_branch: bool = False
    is_conditional: bool = False
    """Whether it is in a branch, or follows `&&` or `||`."""
    is_captured: bool = False
    function: str | None = None
    """The function in whose body it stands."""
    otherwise: "ShellCommand | None" = None
    """What follows it after `||`."""
    keywords: list[str] = field(default_factory=list)
    """Those in front of it, such as `while` and `!`."""
    operator: str = ""
    """The one that ends it."""
    is_nested: bool = False


class ShellScript:
    """A shell script, split into its simple commands."""

    def __init__(self, code: str) -> None:
        self.commands: list[ShellCommand] = []
        self.functions: set[str] = set()
        self._code, self._at = code, 0
        self._open: list[str] = []  # Of "if", "then", "case", "pattern", "{" and "function NAME".
        self._defined: str | None = None
        self._here: list[tuple[str, ShellCommand]] = []
        self._is_conditional = False
        self._read_list(None, 0)

    def _read_list(self, closer: str | None, nesting: int) -> None:
        """Commands, up to the end of the script or of a substitution."""
        command, depth, inherited = self._begin(closer), len(self._open), self._is_conditional
        while self._at < len(self._code) and nesting < MAX_NESTING:
            if closer and self._code[self._at] == closer and (closer == "`" or len(self._open) <= depth):
                self._at, self._is_conditional = self._at + 1, inherited
                return
            if not (token := _TOKEN.match(self._code, self._at)):
                self._add_word(command, self._read_word(closer, nesting))
                continue
            self._at = token.end()
            if token["inner"]:
                self._read_list(")", nesting + 1)
            elif token["here"] or token["redirect"]:
                self._at += len(re.findall(r"^[ \t]*", self._code[self._at : self._at + 80])[0])
                target = self._read_word(closer, nesting)
                self._here += [(target, command)] if token["here"] else []
                command.hides_errors |= token[0].startswith(("2>", "&>"))
            elif token["definition"] and command.words:
                self._define(command.words.pop())
            elif token["operator"] and not self._is_in_test(command):
                command.operator = token[0]
                self._take_operator(token[0])
                if token[0] != "|":
                    self._is_conditional = inherited or token[0] in ("&&", "||")
                before, command = command, self._begin(closer)
                before.otherwise = command if token[0] == "||" else None

    def _begin(self, closer: str | None) -> ShellCommand:
        self.commands.append(command := ShellCommand(is_captured=closer is not None))
        return command

    def _is_in_test(self, command: ShellCommand) -> bool:
        return command.words[:1] == ["[["] and "]]" not in command.words

    def _define(self, name: str) -> None:
        self.functions.add(name)
        self._defined = name

    def _take_operator(self, operator: str) -> None:
        innermost = self._open[-1] if self._open else None
        if operator == "\n":
            self._read_here_documents()
        elif innermost == "pattern":
            self._open[-1] = "case" if operator == ")" else innermost
        elif operator.startswith((";;", ";&")) and innermost == "case":
            self._open[-1] = "pattern"
        elif operator == "(":
            self._open_block()
        elif operator == ")" and self._open:
            self._open.pop()

    def _open_block(self) -> None:
        self._open.append(f"function {self._defined}" if self._defined else "then" if self._is_conditional else "{")
        self._defined = None

    def _read_here_documents(self) -> None:
        for end, command in self._here:
            last = re.compile(rf"^\t*{re.escape(end)}$|\Z", re.MULTILINE).search(self._code, self._at)
            assert last
            command.here_document, self._at = self._code[self._at : last.start()], last.end()
        self._here = []

    def _add_word(self, command: ShellCommand, word: str) -> None:
        if self._open[-1:] == ["pattern"] and word != "esac":
            return
        if command.words == ["function"]:
            command.words.clear()
            self._define(word)
        elif command.words[:1] == ["case"] and word == "in":
            command.words.clear()
            self._open.append("pattern")
        elif command.words:
            command.words.append(word)
        elif word in _BEFORE_A_COMMAND:
            command.keywords.append(word)
            self._take_keyword(word)
        elif _ASSIGNMENT.match(word):
            command.assignments.append(word)
        else:
            command.words.append(word)
            command.is_nested = bool(self._open)
            command.in_branch = "then" in self._open or "case" in self._open
            command.is_conditional = command.in_branch or self._is_conditional
            bodies = [each.removeprefix("function ") for each in self._open if each.startswith("function ")]
            command.function = bodies[-1] if bodies else None

    def _take_keyword(self, word: str) -> None:
        if word == "{":
            self._open_block()
        elif word == "if":
            self._open.append(word)
        elif word == "then" and self._open:
            self._open[-1] = word
        elif word in ("fi", "esac", "}") and self._open:
            self._open.pop()

    def _read_word(self, closer: str | None, nesting: int) -> str:
        """A substitution's commands are noted, and it stands in the word as `$()`."""
        word, in_quotes, start = "", False, self._at
        while self._at < len(self._code):
            ahead = self._code[self._at : self._at + 3]
            if (ahead[:2] == "$(" and ahead != "$((") or (ahead[0] == "`" and closer != "`"):
                self._at += 1 if ahead[0] == "`" else 2
                self._read_list("`" if ahead[0] == "`" else ")", nesting + 1)
                word += "$()"
            elif ahead[0] == '"':
                self._at, in_quotes = self._at + 1, not in_quotes
            elif ahead[0] == "(" and not in_quotes and word.endswith("="):  # An array.
                self._at = self._code.find(")", self._at) + 1 or len(self._code)
            elif piece := (_QUOTED_PIECE if in_quotes else _PIECE).match(self._code, self._at):
                self._at, word = piece.end(), word + _unquoted(piece[0], in_quotes)
            else:
                break
        self._at = max(self._at, start + 1)
        return word


def _unquoted(piece: str, in_quotes: bool) -> str:
    if piece[0] == "\\" and (not in_quotes or piece[1:] in '"$`\\'):
        return piece[1:]
    return piece[1:-1] if piece[0] == "'" and len(piece) > 1 else piece
