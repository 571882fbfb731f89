"""A Claude Code hook that refuses file tools outside the workspace, its one argument.

Permission rules cannot do it: a Skill with `allowed-tools: Write` is granted every path.
"""

import json
import os
import sys

if __name__ == "__main__":
    event = json.load(sys.stdin.buffer)
    path = event["tool_input"].get("file_path") or event["tool_input"]["notebook_path"]
    target = os.path.realpath(os.path.join(event["cwd"], os.path.expanduser(path)))
    if not target.startswith(os.path.realpath(sys.argv[1]) + os.sep):
        sys.exit("Files can only be written inside the working directory.")
