"""What a custom agent answers, and the reply that it amounts to."""

from typing import Literal

from pydantic import Base64Bytes, Field, ValidationError

from skilled.contract.evidence import Fault, FaultError, Message
from skilled.contract.report import Items, Text
from skilled.contract.tree import File, Tree, is_inside
from skilled.contract.usage import Amount, Count, Record, Usage
from skilled.plugin.documents import dotted, explain
from skilled.plugin.engine import Reply
from skilled.plugin.sandbox import Sandbox, get_file
from skilled_plugins.engines.json_text import parse_json


class Artifact(Record):
    name: str
    path: str | None = None
    content: str | None = None
    content_base64: Base64Bytes | None = None


class Artifacts(Record):
    generated_files: Items[str] = Field(default_factory=list)
    files: Items[Artifact] = Field(default_factory=list)


class SessionResult(Record):
    exit_code: int
    final_message: Text = ""
    model: str | None = None
    session_id: str | None = None
    turns: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost_usd: Amount | None = None
    stderr: Text = ""
    transcript: Items[Message] = Field(default_factory=list)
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
        return SessionResult(exit_code=exit_code, final_message=output.decode(errors="replace").strip(), stderr=stderr)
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


def as_reply(result: SessionResult, sandbox: Sandbox, skill: str | None) -> Reply:
    # A stateful agent may repeat the whole conversation; this turn starts after the last user message.
    start = max((index + 1 for index, message in enumerate(result.transcript) if message.role == "user"), default=0)
    artifacts, warnings = _artifacts(result.artifacts, sandbox) if result.artifacts else (Tree(), [])
    return Reply(
        final_message=result.final_message,
        exit_code=result.exit_code,
        stderr=result.stderr,
        transcript=result.transcript[start:],
        turns=1 if result.turns is None else result.turns,
        usage=result.usage,
        model=result.model or None,
        activation="unknown" if result.skills_used is None else "loaded" if skill in result.skills_used else "not_used",
        warnings=warnings,
        artifacts=artifacts,
        fault=result.fault,
    )


def _artifacts(declared: Artifacts, sandbox: Sandbox) -> tuple[Tree, list[str]]:
    files, warnings = Tree(), []
    for artifact in (*(Artifact(name=path, path=path) for path in declared.generated_files), *declared.files):
        name = _relative(artifact.name, sandbox)
        data = artifact.content_base64 if artifact.content is None else artifact.content.encode()
        if data is None and (path := _relative(artifact.path or "", sandbox)):
            data = get_file(sandbox, f"{sandbox.workspace}/{path}")
        clash = name and any(other.startswith(f"{name}/") or name.startswith(f"{other}/") for other in files)
        if name and data is not None and not clash:
            files[name] = File(data)
        else:
            warnings.append(f"the artifact {artifact.name!r:.200} was not kept: it is not a file in the workspace")
    return files, warnings


def _relative(path: str, sandbox: Sandbox) -> str | None:
    path = path.removeprefix(f"{sandbox.workspace}/")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    fits = len(path) < 1000 and all(len(part.encode()) < 256 and part != ".." for part in parts)
    return "/".join(parts) if parts and fits and is_inside(path) else None
