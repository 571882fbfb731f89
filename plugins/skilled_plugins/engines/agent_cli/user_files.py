"""Reading the .env files in which a user sets up an agent's CLI."""

from io import StringIO
from pathlib import Path

from skilled_plugins.engines.agent_cli.account import read_settings


def read_env_file(path: Path) -> dict[str, str]:
    """Its variables, or none if there is no such file. A folder called .env is some Python's virtual environment."""
    return read_settings(path, _parse_variables) if path.is_file() else {}


def _parse_variables(text: str) -> dict[str, str]:
    from dotenv import dotenv_values

    return {name: value for name, value in dotenv_values(stream=StringIO(text), interpolate=False).items() if value}
