"""The engine interface: send a turn to an agent inside a sandbox, and return what happened."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, JsonValue

from skilled.contract.file import SentPicture
from skilled.contract.tree import Tree
from skilled.plugin.block import Block, Text
from skilled.plugin.conventions import Conventions
from skilled.plugin.credentials import Model
from skilled.plugin.listing import SkillListing
from skilled.plugin.mcp import McpServer
from skilled.plugin.sandbox import Program, Sandbox
from skilled.plugin.session import Reply, Session, ToolCallListener
from skilled.plugin.skill import AgentPlugin

__all__ = ["Applied", "Capabilities", "Engine", "Model", "Reply", "Session", "Task"]


@dataclass(frozen=True)
class Capabilities:
    """What an engine can do. It is checked against the suite before anything is spent."""

    multi_turn: bool = False
    batches: bool = False
    """Without `multi_turn`, it can still take fixed turns in one call: see `Task.earlier_messages`."""
    mcp: bool = False
    reports_activation: bool = False
    reports_cost: bool = False
    enforces_max_turns: bool = False
    in_sandbox: bool = True
    """False when the agent runs elsewhere, where no sandbox can vouch for what it sees."""
    treats_skills_alike: bool = False
    """Its agent is not told which Skill is under test, and it heeds `Task.shared_with`. So suites can share trials."""
    has_tools: bool = True
    """False for a bare model, which sees only what it is sent. Neither its baseline nor its judging needs a sandbox."""
    takes_pictures: bool = False
    """It shows `Task.pictures` to its model."""
    reports_tokens: bool = True
    reports_tool_calls: bool = True
    """It gives a `Reply.transcript` with every call. Rules on what an engine never reports are refused."""


@dataclass(frozen=True)
class Task:
    """What stays the same through a conversation. The Skills are already installed."""

    case_id: str
    configuration: str = ""
    max_turns: int = 50
    """For each message. Loading the Skill under test does not count."""
    skill: str | None = None
    """The name of the Skill under test, whose activation is wanted. In a baseline it is not installed."""
    skill_folders: Mapping[str, str] = field(default_factory=dict)
    """Each installed Skill's name, and its folder relative to the workspace."""
    mcp_servers: Sequence[McpServer] = ()
    variables: Sequence[str] = ()
    """The names of the variables that the suite hands in on purpose."""
    multi_turn: bool = False
    earlier_messages: Sequence[str] = ()
    """For an engine that batches: the turns before the last, which alone is sent."""
    stop_on_activation: bool = False
    """A trigger test: end the agent, with no fault, once the Skill is known to have loaded."""
    output_schema: Mapping[str, JsonValue] | None = None
    """Set for a judge, which only reads. Its final message should be JSON of this shape."""
    hidden_paths: Sequence[str] = ()
    """Files and folders on the host that hold answers: the suite's own, and the outputs."""
    on_tool_call: ToolCallListener | None = None
    """An engine may pass it each tool call as it happens, for people to watch. It adds nothing to the transcript."""
    plugin_folders: Mapping[str, str] = field(default_factory=dict)
    """Each installed plugin's name, and its folder relative to the workspace. Its Skills are in `skill_folders`."""
    members: Sequence[str] | None = None
    """If `skill` is a whole plugin: the names of the Skills in it. Loading any of them counts."""
    shared_with: Sequence[str] = ()
    """Other Skills that a trigger test answers for too. An engine that gives `skills_chosen` waits for them."""
    pictures: Sequence[SentPicture] = ()
    """For a judge whose engine takes pictures: they go with the first message, in order. A name is a caption."""
    watched_files: Tree = field(default_factory=Tree)
    """The Skills' files, if the agent's reads are observed. An engine that needs one for itself takes it from here."""
    limited_network: bool = False
    """The network policy names the hosts. Tools that the provider runs on the web go round it, so switch them off."""
    max_cost: float | None = None
    """The dollars after which an agent that counts its cost should end its turn. A trial of a Skill has none, since
    the agent may be told of it, and then works in another way."""


@dataclass(frozen=True)
class Applied:
    """How the engine will really be run. `details` go into the fingerprint and must hold no credential."""

    protocol: str | None = None
    provider: str | None = None
    model: str | None = None
    version: str | None = None
    details: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    effort: str | None = None


class Engine(Block):
    """A way of running an agent, and the `engine` block that configures it.

    A plugin subclasses it, with its own model for `kwargs`, and writes `skill_folder`, `check` and `start`.
    It reaches the machine only through the sandbox. It is pickled to wherever trials run, so it looks up
    credentials when they are needed and keeps none.
    """

    conventions: ClassVar[Conventions] = Conventions()
    """Optional. The names of its agent's settings files and tools."""
    skill_listing: ClassVar[SkillListing | None] = None
    """Optional. With it, trials in which the model is not offered the Skill are not paid for or not counted."""

    name: Text
    version: Text | None = None
    model: Annotated[Model, BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)] = (
        Field(default_factory=Model)
    )
    kwargs: Block = Field(default_factory=Block)

    @property
    def capabilities(self) -> Capabilities:
        """What it can do with these settings."""
        return Capabilities()

    @property
    def shared_by_trials(self) -> str | None:
        """Optional. What its agents have in common outside their sandboxes, as a noun phrase. None if nothing.

        That may be a login that each would renew, or a server that answers one at a time. It starts no program.
        """
        return f"the login or the server of the engine '{self.name}'"

    @abstractmethod
    def skill_folder(self, name: str) -> str:
        """Where the agent looks for a Skill, relative to the workspace."""

    def skill_folder_with(self, name: str, shared: Collection[str]) -> str:
        """Optional. `skill_folder` for a Skill that links to these paths, which may need more folders above it."""
        return self.skill_folder(name)

    def plugin_folder(self, plugin: AgentPlugin) -> str | None:
        """Optional. Where a plugin goes, relative to the workspace. None if the agent cannot load it."""
        return None

    @abstractmethod
    def check(self, sandbox: Sandbox) -> Applied:
        """Find out how the agent will run, once a run and with no model call.

        Raise `SkilledError`, with the fix, if it cannot work here.
        """

    @abstractmethod
    def start(self, sandbox: Sandbox, task: Task) -> Session:
        """Begin one conversation in a sandbox. Called from several threads at once."""

    def programs(self) -> Sequence[Program]:
        """The programs that the sandbox must have."""
        return ()

    def model_addresses(self) -> Sequence[str] | None:
        """Optional. The URLs that the agent needs for its model, which `allow_declared` then opens. None if not known.

        Only the scheme, host and port count, unless an https URL ends in `*`. That opens only GET requests for paths
        that start so. The agent must make them in plain HTTP, so that the proxy sees the path, and the proxy adds TLS.

        An engine that answers also heeds `Task.limited_network`.
        """
        return None

    def secrets(self) -> Mapping[str, str]:
        """Every credential that the agent could see, by a stable name. Asked again after each trial."""
        return {}

    def own_paths(self) -> Sequence[str]:
        """Files and folders that the engine itself leaves in the workspace. They are not the agent's work."""
        return ()
