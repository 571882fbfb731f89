"""The `context` block: what a judge is shown, and how."""

from typing import Annotated, Literal

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo

from skilled.contract.tree import File
from skilled.plugin import Block
from skilled.plugin.block import Text
from skilled.plugin.files import MAX_TREE_BYTES
from skilled.plugin.sources import Content, naming_path, read_file, sources
from skilled_plugins.graders.ownership import skill_names

Delivery = Literal["include", "truncate", "file_ref", "omit"]
_PROFILES = {
    "standard": {
        "final_message": "include",
        "transcript": "include",
        "workspace_diff": "include",
        "generated_files": "index",
    },
    "minimal": {"final_message": "include", "transcript": "omit", "workspace_diff": "omit", "generated_files": "omit"},
}


def _attached(name: object, info: ValidationInfo) -> Content:
    """An attachment is kept from the agent, unless it is a file that the Skill tells the agent to use."""
    if not isinstance(name, str):
        raise ValueError("should be the path of a file")
    suite = sources(info)
    if not skill_names(path := suite.locate(name), suite):
        return Content(str(name), suite.file(name))
    with naming_path(name):
        return Content(str(name), suite.once(("attachment", path), lambda: read_file(path, MAX_TREE_BYTES)))


class Attachment(Block):
    """A file of the suite's that the judge is shown, such as a model answer."""

    path: Annotated[
        Content,
        PlainValidator(_attached, json_schema_input_type=str),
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


class JudgeContext(Block):
    """Which parts of the work the judge is shown."""

    profile: Literal["standard", "minimal"] = "standard"
    final_message: Delivery | None = None
    transcript: Delivery | None = None
    workspace_diff: Delivery | None = None
    generated_files: Literal["index", "include", "omit"] | None = None
    limits: Limits = Field(default_factory=Limits)
    attachments: tuple[Attachment, ...] = ()

    @property
    def modes(self) -> dict[str, str]:
        """How each part is delivered, with the profile filling in what is not said."""
        return {part: getattr(self, part) or usual for part, usual in _PROFILES[self.profile].items()}

    @property
    def needs_files(self) -> bool:
        return "file_ref" in (*self.modes.values(), *(each.delivery for each in self.attachments))

    def rubric(self) -> object:
        attachments = [(each.title, File(each.path.data).sha256) for each in self.attachments]
        return {**self.modes, "max_bytes": self.limits.max_bytes, "attachments": attachments}
