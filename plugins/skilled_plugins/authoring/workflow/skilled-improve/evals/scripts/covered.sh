#!/bin/sh
fail() { echo "$1" && exit 1; }

git diff --quiet "$(git rev-list --max-parents=0 HEAD)" -- shipping/SKILL.md || fail "SKILL.md was edited."
grep -rqE '(^|[^0-9])49([^0-9]|$)' shipping/evals/cases || fail "No case lies just below the edge at 50 dollars."
skilled validate shipping 2>&1 || fail "The suite is no longer valid."
