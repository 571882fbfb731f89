"""Having the agent write cases for a Skill, and keeping those that pass `check`. See docs/drafting.md."""

from skilled_plugins.authoring.drafting.options import DraftOptions
from skilled_plugins.authoring.drafting.report import MODEL_WRITTEN, Draft, DraftReport, TriedDraft
from skilled_plugins.authoring.drafting.running import draft
from skilled_plugins.authoring.drafting.text import describe

__all__ = ["MODEL_WRITTEN", "Draft", "DraftOptions", "DraftReport", "TriedDraft", "describe", "draft"]
