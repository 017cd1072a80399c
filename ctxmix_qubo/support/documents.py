"""Saved files: JSON with a format and a version, loaded through a typed schema."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import msgspec

from ctxmix_qubo.support import files
from ctxmix_qubo.support.errors import CtxmixError, InputError

Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
# JSON has no infinity, so that is saved as text. Read it with `float`.
Unbounded = float | Literal["inf", "-inf"]


class Schema(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """Part of a saved file. It admits only its own fields, with their types.

    What types cannot say is checked in `__post_init__`, which raises `ValueError`.
    """


class Document(Schema):
    """A whole file. A field that a later version adds has a default, so that older files open."""

    KIND: ClassVar[str]
    VERSION: ClassVar[int] = 1

    def to_dict(self) -> files.Json:
        head = {"format": f"ctxmix_qubo.{self.KIND}", "version": self.VERSION}
        return head | msgspec.to_builtins(self, enc_hook=lambda array: array.tolist())

    def save(self, path: files.PathLike) -> None:
        files.write_text(path, files.to_json(self.to_dict()) + "\n")

    @classmethod
    def migrated(cls, body: files.Json, version: int) -> files.Json:
        """An older version's fields as today's, where defaults are not enough."""
        return body

    @classmethod
    def load(cls, path: files.PathLike) -> Self:
        try:
            body: Any = msgspec.json.decode(Path(path).read_text("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a {cls.KIND} file: it is not JSON ({error})") from None
        if not isinstance(body, dict) or body.pop("format", None) != f"ctxmix_qubo.{cls.KIND}":
            raise InputError(f"{path} is not a {cls.KIND} file of ctxmix_qubo")
        version = body.pop("version", None)
        if type(version) is not int or version < 1:
            raise InputError(f"{path} is damaged: its format version is not a whole number")
        if version > cls.VERSION:
            raise InputError(
                f"{path} has format version {version}, and this release reads up to version "
                f"{cls.VERSION}; upgrade ctxmix_qubo"
            )
        try:
            return msgspec.convert(cls.migrated(body, version), cls)
        except (CtxmixError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}") from None
