"""Saying once what would be said of many Skills of a repository."""

import re
from collections.abc import Iterable, Iterator, Sequence

from skilled.contract.fingerprints import first_few

About = tuple[str, str]
"""A Skill's name, and a message about it."""
MOST_OF_A_KIND = 3
_PLACE = re.compile(r"^\s*[^\s:][^:\n]*?\.(?:ya?ml|json|md)(?::\d+)?: ", re.MULTILINE)
_CASES = re.compile(r" \(cases?: .*\)$")
_LIST_OF_PROBLEMS = re.compile(r"[\d,]+ problems(?=[:,])")
_DETAIL = re.compile(r"""'[^'\n]*'|"[^"\n]*"|(?<!\S)[^\s/\d]*[/\d]\S*""")


def about_cases(message: str, ids: Sequence[str]) -> str:
    """A message with the first few cases that it concerns. `alike` takes no notice of those."""
    more = f" and {len(ids) - MOST_OF_A_KIND:,} more" if ids[MOST_OF_A_KIND:] else ""
    return f"{message} (case{'s' * (len(ids) > 1)}: {', '.join(ids[:MOST_OF_A_KIND])}{more})"


def alike(messages: Iterable[About]) -> Iterator[list[About]]:
    """The messages in groups, for each of which the first can stand.

    Those that differ only by the Skill's name, file and cases are alike. So are many that differ in details too, such
    as quoted names, paths and numbers, unless they are all about one Skill.
    """
    kinds: dict[frozenset[str], dict[str, list[About]]] = {}
    texts: dict[str, str] = {}
    for name, message in dict.fromkeys(messages):
        own_name = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
        # The name may be a word of a message that others have too.
        text = texts.setdefault(message, re.sub(own_name, "/", _PLACE.sub("", _CASES.sub("", message))))
        kind = frozenset(_DETAIL.sub("/", text).splitlines())
        kinds.setdefault(kind, {}).setdefault(text, []).append((name, message))
    for variants in kinds.values():
        every = [each for variant in variants.values() for each in variant]
        for group in [every] if len(variants) > MOST_OF_A_KIND else variants.values():
            yield from [group] if len(dict(group)) > 1 else ([each] for each in group)


def said_once(group: Sequence[About]) -> About:
    """The Skills that the first message of a group is true of, and that message with a line for the rest."""
    (name, message), *others = group
    if all(each == message for _, each in others):
        return first_few(dict(group)), _shortened(message)
    return name, f"{_shortened(message)}\n  And {len(others):,} more like it, in {first_few(dict(others))}"


def _shortened(message: str) -> str:
    """A long list of one suite's problems would bury the other Skills. Its last line may be the cure."""
    problems = message.split("\n")[1:]
    if not (heading := _LIST_OF_PROBLEMS.match(message)) or len(problems) <= 2 * MOST_OF_A_KIND:
        return message
    some = [*problems[:MOST_OF_A_KIND], "  ...", problems[-1]]
    return "\n".join([f"{heading[0]}:", *some, "  Validate this Skill alone to see the rest"])


def each_once(messages: Iterable[About]) -> list[str]:
    """One message for each group that is alike, after the Skills that it is about."""
    return [": ".join(said_once(group)) for group in alike(messages)]
