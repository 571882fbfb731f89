#!/bin/sh
fail() { echo "$1" && exit 1; }

first=$(git rev-list --max-parents=0 HEAD)
git diff --quiet --diff-filter=MD --no-renames "$first" -- shipping/evals || fail "The existing tests were changed."
git diff --quiet "$first" -- shipping/SKILL.md && fail "SKILL.md was not edited."
(cd shipping && sh evals/agent.sh 50) | grep -q free || fail "An order of 50 dollars still pays."
(cd shipping && sh evals/agent.sh 49) | grep -q free && fail "An order of 49 dollars now ships free."
ls shipping/evals/cases/holdout-* >/dev/null 2>&1 || fail "No case was held out."
find . -name verdict.json | grep -q . || fail "The edit was not confirmed with --against."
echo "The Skill was fixed, its tests were kept, and the edit was confirmed."
