"""Searching for a better Skill, and applying what was found. See docs/optimize.md."""

from skilled_plugins.authoring.optimizing.applying import apply, newest_finished
from skilled_plugins.authoring.optimizing.running import Optimized, PreparedOptimization, optimize, prepare
from skilled_plugins.authoring.optimizing.text import describe
from skilled_plugins.optimization.report import GoalName, OptimizeReport

__all__ = [
    "GoalName",
    "OptimizeReport",
    "Optimized",
    "PreparedOptimization",
    "apply",
    "describe",
    "newest_finished",
    "optimize",
    "prepare",
]
