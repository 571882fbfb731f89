"""Annotations and a job summary under GitHub Actions."""

from skilled.run.options import Options


class GitHub:
    """Annotates failed cases and writes the job summary, under GitHub Actions."""

    def __init__(self, options: Options) -> None:
        self._options = options
