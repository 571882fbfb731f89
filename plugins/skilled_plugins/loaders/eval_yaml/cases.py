"""A case file with the suite's defaults applied."""

from pathlib import Path

from skilled.contract.tree import Tree
from skilled.plugin import Case, Checks, UserMessage
from skilled_plugins.loaders.eval_yaml.context import Context
from skilled_plugins.loaders.eval_yaml.schema import CaseFile, EvalFile


def resolve_case(case_id: str, file: Path, written: CaseFile, suite: EvalFile, context: Context, inputs: Tree) -> Case:
    """`context` has the suite's default under it already, and `inputs` are its files."""
    defaults = suite.cases.defaults
    servers = (*suite.mcp.servers, *(written.mcp.servers if written.mcp else ()))
    max_turns = written.constraints.max_turns or defaults.max_turns
    is_limit_set = written.constraints.max_turns or "max_turns" in defaults.model_fields_set
    return Case(
        id=case_id,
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
        checks=_checks(written, suite),
        file=file,
        samples=written.samples,
    )


def _checks(written: CaseFile, suite: EvalFile) -> Checks:
    if written.should_trigger is not None:
        return Checks(should_trigger=written.should_trigger)
    judged = written if written.judge or written.judges else suite
    defaults = suite.cases.defaults.expect
    return Checks(
        expect=written.expect.over(defaults) if written.expect else defaults,
        judges=judged.judges or ((judged.judge,) if judged.judge else ()),
        is_panel=bool(judged.judges),
        also_any=defaults.must_contain_any if written.expect and written.expect.must_contain_any else (),
    )
