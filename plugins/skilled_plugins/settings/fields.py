"""Field types that hand a block of the suite to the plugin that it names."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

from pydantic import AfterValidator, PlainValidator, ValidationError, ValidationInfo

from skilled import entry_points
from skilled.errors import SkilledError, did_you_mean
from skilled.plugin import Block, Engine, Environment, Grader, Simulator, registry
from skilled.plugin.documents import dotted, explain
from skilled.plugin.mcp import McpServer
from skilled_plugins.settings.judges import judge_settings

B = TypeVar("B", bound=Block)


def _read(
    kind: str, interface: Callable[..., B], block: Any, info: ValidationInfo, *keys: str, name: str | None = None
) -> B:
    if isinstance(block, Block):
        return cast(B, block)
    if not isinstance(block, dict):
        raise ValueError(f"should be a mapping with a '{keys[0]}' key")
    name = name or next((block[key] for key in keys if block.get(key)), None)
    if not isinstance(name, str):
        raise ValueError(f"needs '{keys[0]}'. {did_you_mean('', entry_points.names(kind))}")
    try:
        return registry.load_class(kind, str(name), interface).model_validate(block, context=info.context)
    except SkilledError as error:
        raise ValueError(str(error)) from error


def engine_plugin_keys(block: dict[str, Any]) -> list[str]:
    """The keys named after an engine plugin. One hands the block to that plugin, and makes `name` a label."""
    return [key for key in block if key in entry_points.names("engines")]


def read_engine(block: Any, info: ValidationInfo) -> Engine:
    named = engine_plugin_keys(block) if isinstance(block, dict) else []
    if isinstance(block, dict) and not named and isinstance(name := block.get("name"), str):
        block = block | {"name": entry_points.real_name("engines", name)}
    return _read("engines", Engine, block, info, "name", name=next(iter(named), None))


def _environment(block: Any, info: ValidationInfo) -> Environment:
    environment = _read("sandboxes", Environment, block, info, "type")
    if environment.network_policy == "deny_all" and not environment.can_deny_network:
        raise ValueError(f"the sandbox '{environment.type}' cannot enforce network_policy: deny_all")
    return environment


def _grader(block: Any, info: ValidationInfo) -> Grader:
    return _read("graders", Grader, judge_settings(info).with_defaults(block), info, "type")


def _suite_grader(block: Any, info: ValidationInfo) -> Grader | None:
    """The suite's judge. None if it takes criteria and has none: then it gives defaults to the other judges."""
    if not gives_defaults(block):
        return _grader(block, info)
    _grader(block | {"criteria": ["any"]}, info)  # So that a mistake is reported here, and not in each case.
    judge_settings(info).defaults = judge_settings(info).with_defaults(block)
    return None


def gives_defaults(judge: Any) -> bool:
    """Whether a suite's judge takes criteria and has none."""
    return isinstance(judge, dict) and not judge.get("criteria") and _takes_criteria(judge.get("type"))


def _takes_criteria(name: object) -> bool:
    try:
        field = registry.load_class("graders", str(name), Grader).model_fields.get("criteria")
    except SkilledError:
        return False
    return bool(field and field.is_required())


def _simulator(block: Any, info: ValidationInfo) -> Simulator:
    return _read("simulators", Simulator, block, info, "protocol", "provider")


def _record_for_judges(engine: Engine, info: ValidationInfo) -> Engine:
    settings = judge_settings(info)
    settings.agent = engine
    try:
        settings.default_engine = read_engine(settings.engine_block, info) if settings.engine_block else engine
    except ValidationError as invalid:
        settings.engine_problem = f"{dotted(['engine', *invalid.errors()[0]['loc']])}: {explain(invalid.errors()[0])}"
    except ValueError as error:
        settings.engine_problem = str(error)
    return engine


def _distinct(names: list[str], what: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"the {what} '{repeated[0]}' is used twice")


def _panel(members: tuple[Grader, ...]) -> tuple[Grader, ...]:
    if not members or not all(member.id for member in members):
        raise ValueError("needs at least one member, and an 'id' for each")
    if idle := [member.id for member in members if member.is_empty]:
        raise ValueError(f"the member '{idle[0]}' checks nothing, and would earn credit for that")
    _distinct([member.id or "" for member in members], "id")
    return members


def _servers(servers: tuple[McpServer, ...]) -> tuple[McpServer, ...]:
    _distinct([server.name for server in servers], "name")
    return servers


AnyEngine = Annotated[Engine, PlainValidator(read_engine)]
SuiteEngine = Annotated[AnyEngine, AfterValidator(_record_for_judges)]
AnyEnvironment = Annotated[Environment, PlainValidator(_environment)]
AnyGrader = Annotated[Grader, PlainValidator(_grader)]
SuiteGrader = Annotated[Grader | None, PlainValidator(_suite_grader)]
AnySimulator = Annotated[Simulator, PlainValidator(_simulator)]
Panel = Annotated[tuple[AnyGrader, ...], AfterValidator(_panel)]
Servers = Annotated[tuple[McpServer, ...], AfterValidator(_servers)]
