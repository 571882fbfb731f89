# The tools of a mock that has written responses.
#
# After its name, a row has "text" or "json", then "error" or "ok", then the response: some text, a parameter's name
# and its fallback, and so on in turn. A fallback that is given starts with "=".

function call(name,    cells, count, i, out) {
    count = split(rows[name], cells, "\t")
    for (i = 4; i < count; i += 3) out = out cells[i] parameter(cells[i + 1], cells[i + 2], cells[2])
    return result(out cells[count], cells[3] == "error")
}

function parameter(name, fallback, kind,    path, value) {
    path = "/params/arguments/" name
    gsub(/\./, "/", path)
    value = path in text ? text[path] : escape(source[path])
    if (fallback != "" && (value == "" || source[path] == "null")) return substr(fallback, 2)
    return kind == "json" ? escape(value) : value
}
