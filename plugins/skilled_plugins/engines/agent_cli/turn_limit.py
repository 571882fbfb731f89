"""`max_turns` for a CLI. The request that only loads the Skill is free, since a baseline has no need of it."""

from skilled.contract.evidence import ToolCall
from skilled.plugin import Task
from skilled_plugins.engines.agent_cli.activation import SkillUse


def cli_turn_limit(task: Task) -> int:
    """What the CLI is told. A trigger test ends at the load, so it needs no more."""
    return task.max_turns + (task.skill in task.skill_folders and not task.stop_on_activation)


class TurnCount:
    """The requests of one turn. As in the CLI, the limit is met when the last one that it allows calls a tool."""

    def __init__(self, task: Task, skill: SkillUse) -> None:
        self._task, self._skill = task, skill
        self._only_loads: dict[str, bool] = {}

    def add(self, request: str, call: ToolCall) -> None:
        self._only_loads[request] = self._only_loads.get(request, True) and self._loads(call)

    @property
    def is_spent(self) -> bool:
        """Whether the agent may not ask the model again. This is for stopping a CLI that has no limit of its own."""
        return len(self._only_loads) - any(self._only_loads.values()) >= self._task.max_turns

    @property
    def is_over(self) -> bool:
        """Whether other work took the request that the CLI was allowed for the load."""
        return self.is_spent and self._task.max_turns < cli_turn_limit(self._task)

    def _loads(self, call: ToolCall) -> bool:
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        is_read = call.name == "Read" and self._skill.is_in(str(arguments.get("file_path")))
        return is_read or calls_skill(call, self._skill)


def calls_skill(call: ToolCall, skill: SkillUse) -> bool:
    name = call.arguments.get("skill") if isinstance(call.arguments, dict) else None
    return call.name == "Skill" and skill.is_named(str(name))
