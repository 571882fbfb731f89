"""A case file with the suite's defaults applied."""

from collections.abc import Iterable
from typing import NamedTuple

from skilled.contract.tree import Tree
from skilled.plugin import Case, Checks, UserMessage
from skilled_plugins.loaders.eval_yaml.context import Context
from skilled_plugins.loaders.eval_yaml.layout import FoundCase
from skilled_plugins.loaders.eval_yaml.schema import CaseFile, EvalFile


class WrittenCase(NamedTuple):
    """A case that has been read and found sound in itself, and where it was found."""

    found: FoundCase
    written: CaseFile


def resolve_case(case: WrittenCase, suite: EvalFile, context: Context, inputs: Tree, also_any: tuple[str, ...]) -> Case:
    """`context` has the suite's default under it already, and `inputs` are its files."""
    (found, written), defaults = case, suite.cases.defaults
    servers = (*suite.mcp.servers, *(written.mcp.servers if written.mcp else ()))
    max_turns = written.constraints.max_turns or defaults.max_turns
    is_limit_set = written.constraints.max_turns or "max_turns" in defaults.model_fields_set
    return Case(
        id=found.summary.id,
        tags=found.summary.tags,
        title=written.title,
        turns=written.input.turns or (UserMessage(content=written.input.prompt),),
        scenario=written.user_simulator.scenario if written.user_simulator else None,
        inputs=inputs,
        input_parts=context.fingerprint,
        timeout_seconds=written.constraints.timeout_seconds or defaults.timeout_seconds,
        max_turns=max_turns,
        max_exchanges=max_turns if is_limit_set else Case.max_exchanges,
        mcp_servers=tuple({server.name: server for server in servers}.values()),
        collect_artifacts=(*defaults.collect_artifacts, *written.collect_artifacts),
        checks=_checks(written, suite, also_any),
        file=found.document.path,
        samples=written.samples,
    )


def other_alternatives(outer: Iterable[tuple[str, ...]], written: CaseFile) -> tuple[str, ...]:
    """The `must_contain_any` that holds as well as the nearest. Raises ValueError if there are more than those two."""
    lists = [each for each in (*outer, *written.alternatives) if each and written.should_trigger is None]
    if len(others := list(dict.fromkeys(lists[:-1]))) > 1:
        raise ValueError("has over two lists of must_contain_any, with its defaults. Make one an output_contains rule")
    return others[0] if others else ()


def _checks(written: CaseFile, suite: EvalFile, also_any: tuple[str, ...]) -> Checks:
    if written.should_trigger is not None:
        return Checks(should_trigger=written.should_trigger)
    judged = written if written.judge or written.judges else suite
    defaults = suite.cases.defaults.expect
    return Checks(
        expect=written.expect.over(defaults) if written.expect else defaults,
        judges=judged.judges or ((judged.judge,) if judged.judge else ()),
        is_panel=bool(judged.judges),
        also_any=also_any,
    )
