# The tools of the built-in `filesystem` mock. The script beside the table, mock_filesystem.sh, touches the files.

function call(name,    path, script, command, lines, count, writer) {
    path = argument("path file_path file directory")
    if (path == "" && name == "write_file") return result("path is required", 1)
    script = ARGV[1]
    sub(/[^\/]*$/, "mock_filesystem.sh", script)
    command = "sh " quoted(script) " " name " " quoted(path) " </dev/null 2>&1; printf '\\n%s\\n' $?"
    while ((command | getline lines[count + 1]) > 0) count++
    close(command)
    if (name != "write_file" || lines[count] != "0") return result(as_json(lines, count - 1), lines[count] != "0")
    path = join(lines, 1, count - 1, "\n")
    printf "%s", argument("content") | (writer = "cat >" quoted("./" path))
    if (close(writer)) return result("the file could not be written", 1)
    return result("wrote " as_json(lines, count - 1))
}

# The first of these that was given.
function argument(names,    name, count, i, path) {
    count = split(names, name, " ")
    for (i = 1; i <= count; i++) {
        path = "/params/arguments/" name[i]
        if (path in text) return unescape(text[path])
        if (path in source && source[path] != "null") return source[path]
    }
    return ""
}

function quoted(s,    parts, count) {
    count = split(s, parts, "'")
    return "'" join(parts, 1, count, "'\\''") "'"
}

function as_json(lines, count,    i) {
    for (i = 1; i <= count; i++) lines[i] = without_controls(escape(as_utf8(lines[i])))
    return join(lines, 1, count, "\\n")
}

function without_controls(s,    code, parts, count) {
    for (code = 1; code < 32 && s ~ "[\001-\037]"; code++) {
        count = split(s, parts, sprintf("[%c]", code))
        s = join(parts, 1, count, sprintf("\\u%04x", code))
    }
    return s
}

# A client would drop the connection at a byte that is not UTF-8.
function as_utf8(s,    rest, more, three, four) {
    if ((rest = s) !~ "[\200-\377]") return s
    more = "[\200-\277]"
    three = "(\340[\240-\277]|\355[\200-\237]|[\341-\354\356\357]" more ")"
    four = "(\360[\220-\277]|\364[\200-\217]|[\361-\363]" more ")" more
    gsub("([\302-\337]|" three "|" four ")" more, "", rest)
    if (rest ~ "[\200-\377]") gsub("[\200-\377]", "?", s)
    return s
}

function unescape(s,    parts, count, i, letter, code, high) {
    gsub(/\\(u....|.)/, "\001&\001", s)
    count = split(s, parts, "\001")
    for (i = 2; i < count; i += 2) {
        letter = substr(parts[i], 2, 1)
        code = letter == "u" ? hexadecimal(substr(parts[i], 3)) : 0
        if (letter != "u") parts[i] = index("btnfr", letter) ? substr("\b\t\n\f\r", index("btnfr", letter), 1) : letter
        else if (code < 55296 || code > 57343) parts[i] = utf8(code)
        else if (code < 56320) { high = code; parts[i] = "" }
        else parts[i] = utf8(65536 + (high - 55296) * 1024 + code - 56320)
    }
    return join(parts, 1, count, "")
}

function hexadecimal(digits,    i, number) {
    for (i = 1; i <= 4; i++) number = number * 16 + index("123456789abcdef", tolower(substr(digits, i, 1)))
    return number
}

# Not every awk can hold a NUL, so that is left out.
function utf8(code,    tail, room) {
    if (code < 128) return code > 0 ? sprintf("%c", code) : ""
    for (room = 64; code >= room; room /= 2) {
        tail = sprintf("%c", 128 + code % 64) tail
        code = int(code / 64)
    }
    return sprintf("%c", 256 - 2 * room + code) tail
}
