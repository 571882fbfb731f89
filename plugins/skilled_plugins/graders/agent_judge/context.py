"""The `context` block: what a judge is shown, and how."""

import re
from typing import Annotated, Literal

from pydantic import Field, PlainSerializer, PlainValidator

from skilled.contract.tree import File
from skilled.plugin import Block
from skilled.plugin.block import Text
from skilled.plugin.sources import Content
from skilled_plugins.graders.ownership import read_answer

Delivery = Literal["include", "truncate", "file_ref", "omit"]
DOCUMENT_NAME = re.compile(r"\.(?:xlsx|docx|pptx|pdf)$", re.IGNORECASE)
PICTURE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp)$", re.IGNORECASE)
_PROFILES = {
    "standard": {
        "final_message": "include",
        "transcript": "include",
        "workspace_diff": "include",
        "generated_files": "index",
    },
    "minimal": {"final_message": "include", "transcript": "omit", "workspace_diff": "omit", "generated_files": "omit"},
}


class Attachment(Block):
    """A file of the suite's that the judge is shown, such as a model answer."""

    path: Annotated[
        Content,
        PlainValidator(read_answer, json_schema_input_type=str),
        PlainSerializer(lambda content: File(content.data).sha256),
    ]
    label: Text | None = None

    @property
    def filename(self) -> str:
        return self.path.path.rpartition("/")[2]

    @property
    def delivery(self) -> Delivery:
        return "file_ref" if b"\0" in self.path.data else "include"

    @property
    def title(self) -> str:
        return self.label or self.filename


class Limits(Block):
    """How much of the work goes into the judge's prompt."""

    max_bytes: Annotated[int, Field(gt=0, le=16 * 2**20)] = 64 * 1024
    """The most of each part that goes into the prompt."""
    transcript_max_turns: Annotated[int, Field(ge=0)] = 0
    workspace_diff_max_lines: Annotated[int, Field(ge=0)] = 0
    """These two are accepted, and without effect: only `max_bytes` keeps any of the work from the prompt."""


class JudgeContext(Block):
    """Which parts of the work the judge is shown."""

    profile: Literal["standard", "minimal"] = "standard"
    final_message: Delivery | None = None
    transcript: Delivery | None = None
    workspace_diff: Delivery | None = None
    generated_files: Literal["index", "include", "omit"] | None = None
    documents: Literal["include", "omit"] | None = None
    """The text of xlsx, docx, pptx and PDF files. By default it is shown if the diff or the changed files are."""
    pictures: Literal["include", "omit"] | None = None
    """Likewise, for an engine that takes pictures."""
    limits: Limits = Field(default_factory=Limits)
    attachments: tuple[Attachment, ...] = ()

    @property
    def modes(self) -> dict[str, str]:
        """How each part is delivered, with the profile filling in what is not said."""
        return {part: getattr(self, part) or usual for part, usual in _PROFILES[self.profile].items()}

    @property
    def shows_files(self) -> bool:
        return (self.modes["generated_files"], self.modes["workspace_diff"]) != ("omit", "omit")

    def shows(self, kind: Literal["documents", "pictures"], is_named: bool = False) -> bool:
        """Whether a file of a kind is shown. One that a criterion names is, unless the kind is set to `omit`."""
        mode: str | None = getattr(self, kind)
        return mode == "include" if mode else is_named or self.shows_files

    @property
    def needs_files(self) -> bool:
        others = (each for each in self.attachments if not DOCUMENT_NAME.search(each.filename))
        return "file_ref" in (*self.modes.values(), *(each.delivery for each in others))

    def rubric(self) -> object:
        attachments = [(each.title, File(each.path.data).sha256) for each in self.attachments]
        chosen = self.model_dump(include={"documents", "pictures"}, exclude_none=True)
        unusual = {kind: mode for kind, mode in chosen.items() if (mode, self.shows_files) != ("include", True)}
        return {**self.modes, "max_bytes": self.limits.max_bytes, "attachments": attachments, **unusual}
