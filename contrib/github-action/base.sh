#!/usr/bin/env bash
# Finds the commit to compare with, and fetches it if the checkout lacks it.
set -euo pipefail

fail() { echo "::error title=skilled::$1" >&2 && exit 1; }
commit_of() { git rev-parse --quiet --verify --end-of-options "$1^{commit}"; }
is_shallow() { [[ $(git rev-parse --is-shallow-repository) == true ]]; }

fetch() {
    git fetch --quiet --no-tags --no-recurse-submodules "$@" ||
        fail "The base could not be fetched. Check its name, or give actions/checkout 'fetch-depth: 0'."
}

fetched() {
    commit_of "$1" || commit_of "origin/$1" && return
    # A depth would make a full clone shallow.
    if is_shallow; then fetch --depth=1 -- origin "$1"; else fetch -- origin "$1"; fi
    commit_of FETCH_HEAD
}

# The base branch may have moved on. Comparing with its tip would blame the pull request for lacking those changes.
base_of_pull_request() {
    local parents
    parents=$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p' | xargs)
    if [[ $parents == *" $PULL_HEAD" ]]; then
        fetched "${parents%% *}"
        return
    fi
    if is_shallow; then fetch --unshallow -- origin "$PULL_BASE" "$PULL_HEAD"; fi
    git merge-base --is-ancestor "$PULL_HEAD" HEAD 2>/dev/null ||
        fail "The checkout does not hold the pull request's changes. Check out its merge commit or its head."
    git merge-base HEAD "$(fetched "$PULL_BASE")"
}

[[ -e $SKILL_PATH ]] || fail "The input 'path' names nothing in the checkout."
[[ $SKILL_PATH == /* ]] || SKILL_PATH=./$SKILL_PATH
if [[ -d $SKILL_PATH ]]; then cd "$SKILL_PATH"; else cd "${SKILL_PATH%/*}"; fi
git rev-parse --git-dir >/dev/null || fail "The Skill is not in a git repository. Run actions/checkout first."

if [[ $AGAINST ]]; then
    commit=$(fetched "$AGAINST")
elif [[ $PULL_BASE ]]; then
    commit=$(base_of_pull_request)
elif [[ ${BEFORE//0/} ]]; then
    commit=$(fetched "$BEFORE")
else
    fail "This event has no base to compare with. Set the input 'against'."
fi
echo "commit=$commit" >>"$GITHUB_OUTPUT"
