#!/usr/bin/env bash
# Runs a Skill's suite, or all those of a repository, against $BASE and gathers the reports.
# Exits as `skilled run` does.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$GITHUB_ACTION_PATH/lines.sh"

output() { echo "$1=$2" >>"$GITHUB_OUTPUT"; }

verdict_in() { "$PYTHON" -P -c 'import json, sys; print(json.load(sys.stdin.buffer)["verdict"])' <"$1"; }

is_repository() {
    "$PYTHON" -P -c 'import pathlib, sys, skilled.api
sys.exit(not skilled.api.find_repository([pathlib.Path(sys.argv[1])]))' "$SKILL_PATH" 2>/dev/null
}

copy_files() { mkdir -p "$2" && find "$1" -maxdepth 1 -type f ! -name '.*' -exec cp {} "$2" \;; }

# What agents wrote goes in one archive: an upload would follow their links, and refuse some of their file names.
keep_reports() {
    local folder place
    if [[ -f $work/run/summary.json ]]; then
        copy_files "$work/run" "$work/reports"
        for folder in "$work"/run/*/iteration-1; do
            place=${folder#"$work"/run/}
            if [[ -d $folder && $place != *[\":\<\>\|*?$'\r\n']* ]]; then copy_files "$folder" "$work/reports/$place"; fi
        done
    elif [[ -d $work/run/iteration-1 ]]; then
        copy_files "$work/run/iteration-1" "$work/reports"
    else
        return 0
    fi
    tar -czf "$work/reports/run.tar.gz" -C "$work" run
    output reports "$work/reports"
    output artifact "${work##*/}"
}

keep_trials() {
    "$PYTHON" -P -c 'import pathlib, sys, skilled_plugins.plans.against.stored as stored
stored.keep_trials(pathlib.Path(sys.argv[1]))' "$work/run" &&
        rm -f "$STORED" && mv "$work/run/stored-trials.json" "$STORED" && output stored true
}

work=$(mktemp -d "$RUNNER_TEMP/skilled-XXXXXX")
words=(--format=json --format=html --format=junit --format=markdown)
[[ -z $MAX_TRIALS ]] || words+=("--max-trials=$MAX_TRIALS")
[[ -z $MAX_COST ]] || words+=("--max-cost=$MAX_COST")
add_lines "$ARGS"
for word in "${words[@]}"; do
    case ${word%%=*} in --against | --dry-run | --show-change)
        echo "error: 'args' cannot hold ${word%%=*}. The action runs the suite, against the input 'against'" >&2
        exit 1
        ;;
    -*[[:space:]]*)
        echo "error: each line of 'args' is one argument, so write an option as --name=value, with no space" >&2
        exit 1
        ;;
    --bisect)
        echo "error: 'args' cannot hold --bisect. Set the input 'bisect' to true" >&2
        exit 1
        ;;
    esac
done
comparing=("--against=$BASE")
case ${BISECT:-false} in
true | True | TRUE) comparing+=(--bisect) ;;
false | False | FALSE) ;;
*)
    echo "error: the input 'bisect' should be true or false" >&2
    exit 1
    ;;
esac
words+=("--output-dir=$work/run" -- "$SKILL_PATH")

# The run of a repository finds out for itself what is new or unchanged.
if is_repository; then
    change=
elif ! change=$("$PYTHON" -P -m skilled run "--against=$BASE" --show-change "${words[@]}"); then
    echo "Nothing was run. The action calls 'skilled run --against', with its inputs as the other arguments." >&2
    exit 1
fi
case $change in
unchanged)
    echo "The Skill is as it was in $BASE, and its suite is valid. No trial was run." | tee -a "$GITHUB_STEP_SUMMARY"
    output verdict unchanged
    exit 0
    ;;
new) echo "The Skill is not in $BASE, so its suite runs once and every case must pass." ;;
*) words=("${comparing[@]}" "${words[@]}") ;;
esac

if [[ -f $STORED && ! -L $STORED ]]; then
    mkdir "$work/run" && cp "$STORED" "$work/run/stored-trials.json"
fi

# A cancelled job signals this shell alone. The run must hear of it, to stop spending and report what it has.
code=0
"$PYTHON" -P -m skilled run "${words[@]}" &
trap 'kill "$!" 2>/dev/null || true' INT TERM
wait "$!" || code=$?
trap - INT TERM
wait

if [[ -n $STORED && -d $work/run ]]; then keep_trials || echo "The trials could not be stored for later jobs." >&2; fi
keep_reports
if [[ -f $work/reports/summary.json ]]; then
    output verdict "$(verdict_in "$work/reports/summary.json")"
elif [[ $change == new ]]; then
    if [[ $code == 3 ]]; then output verdict incomplete; else output verdict new; fi
elif [[ -f $work/reports/verdict.json ]]; then
    output verdict "$(verdict_in "$work/reports/verdict.json")"
fi
exit "$code"
