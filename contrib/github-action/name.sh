#!/usr/bin/env bash
# Names the file of stored trials and its entry in the cache. An entry cannot be replaced, so each job makes a new one.
set -euo pipefail

job=$(printf '%s\0%s' "$SKILL_PATH" "$ARGS" | git hash-object --stdin)
{
    echo "file=$RUNNER_TEMP/skilled-trials-$job.json"
    echo "prefix=skilled-trials-$job-"
    echo "key=skilled-trials-$job-$(date +%s)-$RANDOM"
} >>"$GITHUB_OUTPUT"
