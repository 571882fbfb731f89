"""The files that a case's workspace starts with."""

import posixpath
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from skilled.contract.identity import digest
from skilled.contract.tree import FOLDER, File, Tree
from skilled.plugin import Block
from skilled.plugin.block import MaybeEmpty, WorkspacePath
from skilled.plugin.sources import SuiteFile, sources

NotAFlag = Annotated[str, Field(pattern=r"^[^-\x00][^\x00]*$")]


def _path(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise ValueError("should be a path")
    return name


def _fixture(name: Any, info: ValidationInfo) -> Tree:
    return sources(info).folder(_path(name))


def _copied(name: Any, info: ValidationInfo) -> Tree:
    return sources(info).copy(_path(name))


_AS_DIGEST = PlainSerializer(lambda tree: tree.digest)
Fixture = Annotated[Tree, PlainValidator(_fixture, json_schema_input_type=str), _AS_DIGEST]
Copied = Annotated[Tree, PlainValidator(_copied, json_schema_input_type=str), _AS_DIGEST]


class GitRemote(Block):
    """A remote to add. Nothing is fetched."""

    name: NotAFlag
    url: NotAFlag


class Git(Block):
    """How to make the workspace a git repository."""

    init: bool = False
    checkout: NotAFlag | None = None
    apply_diff: SuiteFile | None = None
    remotes: tuple[GitRemote, ...] = ()


class Context(Block):
    """The files that the workspace starts with."""

    repo_fixture: Fixture | None = None
    copy_files: dict[WorkspacePath, Copied] = Field(default_factory=dict)
    files: dict[WorkspacePath, MaybeEmpty] = Field(default_factory=dict)
    git: Git | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        self.require_fit()
        return self

    def require_fit(self) -> None:
        tree = self.tree
        if clashes := [path for path in (".", *tree.folders) if tree.get(path, FOLDER) != FOLDER]:
            raise ValueError(f"'{clashes[0]}' is wanted both as a file and as a folder")

    def over(self, defaults: "Context") -> "Context":
        """Files add to the defaults, and replace those at the same path. Raises ValueError if they do not fit."""
        if not (self.model_fields_set and defaults.model_fields_set):
            return self if self.model_fields_set else defaults
        own = {*self.copy_files, *self.files, *(self.repo_fixture or ())}
        merged = Context.model_construct(
            repo_fixture=defaults.repo_fixture if self.repo_fixture is None else self.repo_fixture,
            copy_files={path: tree for path, tree in defaults.copy_files.items() if path not in own} | self.copy_files,
            files={path: text for path, text in defaults.files.items() if path not in self.tree} | self.files,
            git=self.git or defaults.git,
        )
        merged.require_fit()
        return merged

    @cached_property
    def inline(self) -> Tree:
        """What is laid over the fixture."""
        copied = {
            posixpath.normpath(f"{place}/{path}"): file
            for place, tree in self.copy_files.items()
            for path, file in tree.items()
        }
        return Tree(copied | {path: File(text.encode()) for path, text in self.files.items()})

    @cached_property
    def tree(self) -> Tree:
        """The fixture and the inline files, before git has touched them."""
        fixture = self.repo_fixture or Tree()
        return Tree({**fixture, **self.inline}).without_implied_folders() if self.inline else fixture

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        parts = self.model_dump(mode="json", exclude_defaults=True)
        return {name: digest(value) for name, value in parts.items() if value}
