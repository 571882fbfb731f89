"""Criteria that a blind judge cannot decide. It goes by their words, so it proves nothing."""

import re

_SKILL = r"(?:(?:the|this|any|correct|right) )?(?:[\w:-]+ ){0,3}?(?:skill\b|SKILL\.md)"
_CHOSEN = r"triggered|activated|invoked|loaded|selected|chosen|picked|fired|used|consulted|read"
_NOT = r"(?:not |never |n't )"
_ACTIVATION = (
    # With no subject, it is the Skill that triggers. "Triggers a rebuild" has an object, and is left alone.
    rf"^(?:(?:still|also|correctly|does|did|should|must|is)[ _-]?|{_NOT}|not[_-])*(?:trigger|activate|fire)(?:s|e?d)?"
    r"(?:$|[.,;]| (?:on|for|when|from|despite|even|without|correctly|with|by)\b)"
    rf"|\b(?:skill|NAME) (?:(?:is|was|gets|be|should|must|does|did|still|correctly) ?|{_NOT})*"
    rf"(?:(?:{_CHOSEN})\b|(?:trigger|activate|fire|load)s?(?:$|[.,;]| (?:on|for|when|from|and|despite|even)\b)"
    r"|stays silent)"
    r"|\b(?:invok|activat|trigger|load|us|select|read)(?:e|es|s|ed|ing)? (?:the|this) "
    r"(?:[\w:-]+ ){0,2}?(?:skill\b|SKILL\.md)"
    r"|(?:触发|激活|调用|加载).{0,12}(?:技能|skill)|(?:技能|skill).{0,6}(?:触发|激活)"
)
_SKILL_TEXT = (
    r"\b(?:follow(?:s|ed|ing)?|according to|as per|per|"
    r"(?:described|specified|defined|documented|listed) in|adheres? to)"
    rf" {_SKILL}|\b(?:follow(?:s|ed)?|according to|adheres? to) the NAME\b"
    r"|\bthe skill's (?:\w+ )?(?:format|template|instructions|workflow|rules|guidelines|conventions|steps)"
)
_OTHER_RUNS = (
    r"\b(?:than|compared (?:to|with)|versus|vs\.?) (?:the |a )?(?:\w+ )?(?:without (?:the )?skill|no-skill|"
    r"baseline (?:run|response|output|answer)|(?:previous|earlier|last) (?:run|version of the skill))"
    r"|\b(?:better|worse) than (?:the )?baseline\W*$"
    r"|\b(?:consistent|the same|identical) (?:across|between) (?:\w+ )?runs\b"
)
_PLACEHOLDER = r"^\W*(?:<[A-Z]{4,}\b[^>]*>|TODO\b(?:$|:)|TBD\b)"
_UNDECIDABLE = (
    (_ACTIVATION, "is about whether the Skill loads, which a judge is not shown. Use a case with should_trigger"),
    (_SKILL_TEXT, "refers to the Skill's own text, which a judge is not shown. Say what the Skill requires"),
    (_OTHER_RUNS, "compares with another run, and a judge sees only one. Use --baseline or --against"),
    (_PLACEHOLDER, "is a placeholder"),
)


def why_undecidable(criterion: str, skill_name: str, has_references: bool = False) -> str | None:
    """Why a judge that sees one trial, and no sign of the Skill, cannot decide it.

    One with references of its own may have been given the Skill's text.
    """
    text = " ".join(criterion[:2000].split())
    name = re.escape(skill_name) if re.search(r"[-_]", skill_name) else "skill"  # One plain word may mean anything.
    kinds = ((words, why) for words, why in _UNDECIDABLE if not (has_references and words is _SKILL_TEXT))
    return next((why for words, why in kinds if re.search(words.replace("NAME", name), text, re.I)), None)
