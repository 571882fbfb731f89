"""Files that a CLI's variables name, such as a certificate. The host's own cannot be seen from every sandbox."""

import os
import posixpath
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from skilled.contract.tree import File, Tree
from skilled.plugin.credentials import secrets_in_files
from skilled_plugins.engines.agent_cli.account import Account, read_named

_FOLDER = ".skilled/named"
"""A file here is named after the variable that must point at it."""


def with_named_files(account: Account, variables: Collection[str]) -> Account:
    """The account with a copy of each file that one of these variables names, in place of the variable."""
    env, files, hidden = dict(account.env), Tree(account.files), dict(account.hidden)
    for name in env.keys() & variables:
        path = env.pop(name)
        files[f"{_FOLDER}/{name}"] = File(read_named(Path(path), name))
        hidden |= secrets_in_files({name: os.path.expanduser(path)})
    return replace(account, env=env, files=files, hidden=hidden)


def naming_variables(account: Account, home: str) -> dict[str, str]:
    """The variables that point at those copies."""
    return {posixpath.basename(path): f"{home}/{path}" for path in account.files if path.startswith(_FOLDER)}


def google_credentials(env: Mapping[str, str]) -> dict[str, str]:
    """The variable that names the user's application default credentials, if `gcloud` has made any."""
    folder = Path(env.get("CLOUDSDK_CONFIG") or Path.home() / ".config/gcloud")
    path = folder / "application_default_credentials.json"
    return {"GOOGLE_APPLICATION_CREDENTIALS": str(path)} if os.path.exists(path) else {}
