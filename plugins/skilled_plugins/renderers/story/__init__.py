"""What there is to say about results, worded once. The text, Markdown and HTML renderers only lay it out."""

from skilled_plugins.renderers.story.comparison import comparison_story
from skilled_plugins.renderers.story.parts import Bar, CaseStory, Story, Tone
from skilled_plugins.renderers.story.run import run_story

__all__ = ["Bar", "CaseStory", "Story", "Tone", "comparison_story", "run_story"]
