"""What a custom agent answers, and the reply that it amounts to."""

from typing import Literal

from pydantic import Base64Bytes, Field, ValidationError

from skilled.contract.evidence import Activation, Fault, FaultError, Message
from skilled.contract.report import Items, TextOrBlank
from skilled.contract.tree import File, Tree, is_inside, parents
from skilled.contract.usage import Amount, Count, Record, Usage
from skilled.plugin import Reply, Sandbox, Task, get_file
from skilled.plugin.documents import dotted, explain
from skilled.plugin.output import MAX_REPLY_CHARACTERS
from skilled_plugins.engines.json_text import parse_json


class Artifact(Record):
    """A file that a custom agent hands back."""

    name: str
    path: str | None = None
    content: str | None = None
    content_base64: Base64Bytes | None = None


class Artifacts(Record):
    """The `artifacts` of a custom agent's answer."""

    generated_files: Items[str] = Field(default_factory=list)
    files: Items[Artifact] = Field(default_factory=list)


class SessionResult(Record):
    """The JSON that a custom agent answers with."""

    exit_code: int
    final_message: TextOrBlank = ""
    model: str | None = None
    session_id: str | None = None
    turns: Count | None = None
    input_tokens: Count | None = Field(None, lt=10**12)
    output_tokens: Count | None = Field(None, lt=10**12)
    cost_usd: Amount | None = Field(None, lt=10**9)
    stderr: TextOrBlank = ""
    transcript: list[Message] | None = None
    artifacts: Artifacts | None = None
    skills_used: list[str] | None = None
    error_kind: Literal["agent", "infrastructure", ""] | None = None

    @property
    def usage(self) -> Usage:
        known = sum(count is not None for count in (self.input_tokens, self.output_tokens))
        return Usage(
            status="reported" if known == 2 else "partial" if known else "unavailable",
            input_tokens=self.input_tokens or 0,
            output_tokens=self.output_tokens or 0,
            cost_usd=self.cost_usd,
        )

    @property
    def fault(self) -> Fault | None:
        detail = self.stderr.strip()[-1000:] or self.final_message.strip()[-1000:]
        if self.error_kind:
            return Fault(cause=self.error_kind, message=f"the agent reported an {self.error_kind} error: {detail}")
        message = f"the agent exited {self.exit_code}" + (f": {detail}" if detail else "")
        return Fault(cause="crash", message=message) if self.exit_code else None


def read_result(output: bytes, response_format: str, exit_code: int = 0, stderr: str = "") -> SessionResult:
    if response_format == "text":
        enough = output[: 4 * (MAX_REPLY_CHARACTERS + 1)]  # Any more is over the limit whatever it holds.
        text = enough.decode(errors="replace")
        return SessionResult(
            exit_code=exit_code, final_message=text.strip() if enough == output else text, stderr=stderr
        )
    try:
        result = SessionResult.model_validate(parse_json(output))
        if "final_message" not in result.model_fields_set and not result.fault:
            raise ValueError("final_message is required")
    except ValueError as error:
        if exit_code:
            return SessionResult(exit_code=exit_code, stderr=stderr)
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        reason = f"{dotted(first['loc'])} {explain(first)}".strip() if first else str(error)
        hint = "For plain text set response_format: text, and send logs to standard error"
        raise FaultError("infrastructure", f"the agent's answer is not a session result ({reason}). {hint}") from None
    return result.model_copy(update={"exit_code": result.exit_code or exit_code, "stderr": result.stderr or stderr})


def as_reply(result: SessionResult, sent: str, sandbox: Sandbox, task: Task) -> Reply:
    artifacts, warnings = _artifacts(result.artifacts, sandbox) if result.artifacts else (Tree(), [])
    if (result.turns or 0) > task.max_turns + (task.skill in (result.skills_used or ())):  # Loading it is free.
        warnings.append(f"the agent took {result.turns} turns, and did not enforce max_turns ({task.max_turns})")
    answer = Message(
        role="assistant", content=result.final_message
    )  # An empty transcript says that no tool was called.
    return Reply(
        final_message=result.final_message,
        exit_code=result.exit_code,
        stderr=result.stderr,
        transcript=() if result.transcript is None else _this_turn(result.transcript, sent, task) or [answer],
        turns=1 if result.turns is None else result.turns,
        usage=result.usage,
        model=result.model or None,
        activation="unknown"
        if result.skills_used is None
        else "loaded"
        if task.skill in result.skills_used
        else "not_used",
        skills_chosen=_chosen(result.skills_used) if task.stop_on_activation else None,
        warnings=warnings,
        artifacts=artifacts,
        fault=result.fault,
    )


def _chosen(names: list[str] | None) -> dict[str, Activation] | None:
    return None if names is None else {name[:100]: "loaded" for name in names[:1000] if name}


def _this_turn(transcript: list[Message], sent: str, task: Task) -> list[Message]:
    """Less what skilled has already: its own messages, and the earlier turns that a stateful agent may repeat."""
    ours = {text.strip() for text in (*task.earlier_messages, sent)}
    echoes = [n for n, each in enumerate(transcript) if each.role == "user" and (each.content or "").strip() in ours]
    start = echoes[-1] if echoes and task.multi_turn and not task.earlier_messages else 0
    return [each for n, each in enumerate(transcript) if n >= start and n not in echoes]


def _artifacts(declared: Artifacts, sandbox: Sandbox) -> tuple[Tree, list[str]]:
    files, folders, warnings = Tree(), set[str](), []
    for artifact in (*(Artifact(name=path, path=path) for path in declared.generated_files), *declared.files):
        name = _relative(artifact.name, sandbox)
        data = artifact.content_base64 if artifact.content is None else artifact.content.encode()
        if data is None and (path := _relative(artifact.path or "", sandbox)):
            data = get_file(sandbox, f"{sandbox.workspace}/{path}")
        if name and data is not None and name not in folders and files.keys().isdisjoint(parents(name)):
            files[name] = File(data)
            folders.update(parents(name))
        else:
            warnings.append(f"the artifact {artifact.name!r:.200} was not kept: it is not a file in the workspace")
    return files, warnings


def _relative(path: str, sandbox: Sandbox) -> str | None:
    path = path.removeprefix(f"{sandbox.workspace}/")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    fits = len(path) < 1000 and all(len(part.encode()) < 256 and part != ".." for part in parts)
    return "/".join(parts) if parts and fits and is_inside(path) else None
