"""The interfaces that plugins implement, and the values that they exchange. See docs/plugins.md."""

from skilled.contract.scoring import Check, Findings
from skilled.plugin import registry
from skilled.plugin.block import Block
from skilled.plugin.case import Case, Checks, RetryPolicy
from skilled.plugin.credentials import Model
from skilled.plugin.engine import Applied, Capabilities, Engine, Task
from skilled.plugin.expect import Expect
from skilled.plugin.grader import Grader, GraderError, Work
from skilled.plugin.loader import CaseSummary, Loader, LoadOptions
from skilled.plugin.plan import Manifest, Plan, StoredIteration
from skilled.plugin.renderer import Renderer, RepositoryResults, Results
from skilled.plugin.request import Options, Overrides, Request
from skilled.plugin.sandbox import Command, Completed, Environment, Program, Provider, Sandbox, Say, SetupStep, get_file
from skilled.plugin.session import Reply, Session
from skilled.plugin.simulator import Simulator, UserTurn
from skilled.plugin.skill import AgentPlugin, Checkout, Skill
from skilled.plugin.suite import Agent, Suite
from skilled.plugin.trial import Arm, Trial
from skilled.plugin.turns import UserMessage

__all__ = [
    "Agent",
    "AgentPlugin",
    "Applied",
    "Arm",
    "Block",
    "Capabilities",
    "Case",
    "CaseSummary",
    "Check",
    "Checkout",
    "Checks",
    "Command",
    "Completed",
    "Engine",
    "Environment",
    "Expect",
    "Findings",
    "Grader",
    "GraderError",
    "LoadOptions",
    "Loader",
    "Manifest",
    "Model",
    "Options",
    "Overrides",
    "Plan",
    "Program",
    "Provider",
    "Renderer",
    "Reply",
    "RepositoryResults",
    "Request",
    "Results",
    "RetryPolicy",
    "Sandbox",
    "Say",
    "Session",
    "SetupStep",
    "Simulator",
    "Skill",
    "StoredIteration",
    "Suite",
    "Task",
    "Trial",
    "UserMessage",
    "UserTurn",
    "Work",
    "get_file",
    "registry",
]
