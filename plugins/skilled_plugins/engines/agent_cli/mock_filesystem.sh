# One call of the built-in `filesystem` mock, in the workspace: sh mock_filesystem.sh TOOL PATH
#
# No agent confines its MCP servers, so this keeps to the workspace itself, and follows no link.
MOST_BYTES=1048576

refuse() { printf '%s' "$1"; exit 1; }

list() {
    for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
        if [ -L "$entry" ] || [ ! -e "$entry" ]; then continue; fi
        if [ -d "$entry" ]; then printf '%s/\n' "${entry##*/}"; else printf '%s\n' "${entry##*/}"; fi
    done | sort
}

read_folder() {
    for entry in "$1"/.[!.]* "$1"/..?* "$1"/*; do
        if [ -L "$entry" ] || [ "${entry##*/}" = .git ]; then continue; fi
        if [ -d "$entry" ]; then read_folder "$entry"; continue; fi
        [ -f "$entry" ] || continue
        printf '%b--- %s ---\n' "$gap" "${entry#./}"
        cat "$entry"
        gap='\n\n'
    done
}

read_all() { if [ -f "$1" ]; then cat "$1"; else gap='' && read_folder "$1"; fi; }

root=$(pwd -P)
case $2/ in
    "$root"/*) rest=${2#"$root"}/ ;;
    "$PWD"/*) rest=${2#"$PWD"}/ ;;
    /?*) refuse "$2 is outside the workspace" ;;
    *) rest=$2/ ;;
esac
path=.
while [ -n "$rest" ]; do
    part=${rest%%/*} rest=${rest#*/}
    case $part in
        '' | .) ;;
        ..) [ "$path" != . ] || refuse "$2 is outside the workspace"; path=${path%/*} ;;
        *) path=$path/$part; [ ! -L "$path" ] || refuse "${path#./} is a symbolic link" ;;
    esac
done

case $1 in
    list_directory)
        [ -d "$path" ] || refuse "there is no folder $2"
        printf '%s' "$(list "$path")" ;;
    read_file)
        [ -f "$path" ] || [ -d "$path" ] || refuse "there is no file $2"
        [ -r "$path" ] || refuse "$2 cannot be read"
        size=$(read_all "$path" 2>/dev/null | head -c $((MOST_BYTES + 1)) | wc -c)
        [ $((size)) -le $MOST_BYTES ] || refuse "${2:-.} holds more than 1 MiB"
        read_all "$path" | tr -d '\000' ;;
    write_file)
        [ -f "$path" ] || [ ! -e "$path" ] || refuse "$2 is not a file"
        mkdir -p "${path%/*}" && : >"$path" && printf '%s' "${path#./}" ;;
esac
