"""A model endpoint that follows a script, so that the real agent CLIs can be tested without a key."""

from skilled_plugins.testing.scripted_model.request import Request
from skilled_plugins.testing.scripted_model.server import Script, ScriptedModel, each_conversation
from skilled_plugins.testing.scripted_model.step import Step

__all__ = ["Request", "Script", "ScriptedModel", "Step", "each_conversation"]
