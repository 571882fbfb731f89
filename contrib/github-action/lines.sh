# shellcheck shell=bash
# Adds each line of $1 that is not blank to the array `words`, without the spaces around it.
add_lines() {
    local line
    while read -r line; do
        [[ -z $line ]] || words+=("$line")
    done <<<"${1//$'\r'/}"
}
