# Answers one JSON-RPC message for a mocked MCP server: awk -f PROGRAM TABLE -
#
# PROGRAM is this file and another, whose `call` gives a tool's result. TABLE's first line is the result of tools/list.
# Each other line is a tool, in tab-separated cells that are already escaped for JSON. The first is its name.

NR == 1 { tools = $0; next }
NR == FNR { rows[substr($0, 1, index($0, "\t") - 1)] = $0; next }

{
    parse($0)
    if (!("/id" in source) || !("/method" in text)) next
    method = text["/method"]
    if (method == "initialize")
        answer("result", "{\"protocolVersion\":" source["/params/protocolVersion"] \
            ",\"capabilities\":{\"tools\":{}},\"serverInfo\":{\"name\":\"skilled-mock\",\"version\":\"1\"}}")
    else if (method == "ping") answer("result", "{}")
    else if (method == "tools/list") answer("result", tools)
    else if (method != "tools/call") answer("error", "{\"code\":-32601,\"message\":\"Method not found\"}")
    else if (!(text["/params/name"] in rows)) answer("error", "{\"code\":-32602,\"message\":\"Unknown tool\"}")
    else answer("result", call(text["/params/name"]))
}

function answer(kind, body) {
    print "{\"jsonrpc\":\"2.0\",\"id\":" source["/id"] ",\"" kind "\":" body "}"
}

function result(escaped, failed) {
    return "{\"content\":[{\"type\":\"text\",\"text\":\"" escaped "\"}]" (failed ? ",\"isError\":true}" : "}")
}

# Only "&" means the same to every awk in a replacement, so backslashes are made by doubling.
function escape(s,    parts, count) {
    gsub(/\\/, "&&", s)
    count = split(s, parts, "\"")
    return join(parts, 1, count, "\\\"")
}

# By halves, so that the time does not grow with the square of the number of parts.
function join(parts, from, to, glue,    middle) {
    if (from >= to) return parts[from]
    middle = int((from + to) / 2)
    return join(parts, from, middle, glue) glue join(parts, middle + 1, to, glue)
}

# Fills source[path] with each value's JSON, and text[path] with a string's content, still escaped.
function parse(line) {
    # Valid JSON holds no control character, so one can mark where the tokens end.
    gsub(/"([^"\\]|\\.)*"|[][{}:,]|[^][{}:," \t\r]+/, "\001&\001", line)
    gsub(/\001[ \t\r]*\001/, "\001", line)
    last = split(line, tokens, "\001")
    at = 2
    value_at("")
}

function value_at(path,    first, key, n) {
    first = at++
    if (tokens[first] == "{" || tokens[first] == "[") {
        while (at < last && tokens[at] != "}" && tokens[at] != "]") {
            key = n++
            if (tokens[first] == "{") { key = unquoted(tokens[at]); at += 2 }
            value_at(path "/" key)
            if (tokens[at] == ",") at++
        }
        at++
    } else if (substr(tokens[first], 1, 1) == "\"") text[path] = unquoted(tokens[first])
    source[path] = join(tokens, first, at - 1, "")
}

function unquoted(token) { return substr(token, 2, length(token) - 2) }
