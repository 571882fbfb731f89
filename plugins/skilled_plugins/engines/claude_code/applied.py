"""The model and effort that Claude Code settles on. Its rules differ by model and account, so it is asked."""

from skilled.errors import SkilledError
from skilled.plugin import Command, Sandbox, Task
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.records import events_with
from skilled_plugins.engines.claude_code.session import ClaudeSession

_LEVELS = ("low", "medium", "high", "xhigh", "max", "ultracode")
_SET = 'for name; do if printenv "$name" >/dev/null; then echo "$name"; fi; done'


def model_and_effort(sandbox: Sandbox, account: Account) -> tuple[str | None, str | None]:
    """With no model call. An effort that the suite asks for and would not get is refused."""
    task = Task("check", variables=_set_by_suite(sandbox, account))
    done = ClaudeSession(sandbox, task, lambda: account, confined=False).print_settings()
    answers = (event["response"].get("response") or {} for event in events_with(b'"control_response"', done.stdout))
    applied = next(answers, {}).get("applied") or {}
    model, effort = applied.get("model"), "ultracode" if applied.get("ultracode") else applied.get("effort")
    if (wanted := account.suite_effort) in (None, effort):
        return model, None if effort is None else str(effort)
    if wanted not in _LEVELS:
        raise SkilledError(f"Claude Code has no effort '{wanted}'. Choose one of: {', '.join(_LEVELS)}.")
    if not applied:
        raise SkilledError(f"Claude Code did not confirm that it can use the effort '{wanted}'. {done.complaint}")
    if not effort:
        raise SkilledError(f"Claude Code would ignore the effort '{wanted}', since {model} has no such setting.")
    raise SkilledError(
        f"Claude Code would run {model} at the effort '{effort}', not '{wanted}'. The model may lack that level, "
        f"or a setting such as maxEffortLevel may overrule it. Ask for '{effort}', or choose another model."
    )


def _set_by_suite(sandbox: Sandbox, account: Account) -> list[str]:
    names = list(account.preferences.variables)
    return sandbox.exec(Command(["sh", "-c", _SET, "sh", *names])).stdout.decode().split() if names else []
