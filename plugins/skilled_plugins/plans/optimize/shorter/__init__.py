"""The goal `shorter`: which parts of a Skill its cases need, and a cut of the rest. See docs/shorter.md."""
