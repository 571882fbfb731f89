"""What there is to say about results, worded once. The text, Markdown and HTML renderers only lay it out."""

from skilled_plugins.renderers.view_model.comparison import comparison_view
from skilled_plugins.renderers.view_model.parts import Bar, CaseView, ReportView, Tone
from skilled_plugins.renderers.view_model.run import run_view

__all__ = ["Bar", "CaseView", "ReportView", "Tone", "comparison_view", "run_view"]
