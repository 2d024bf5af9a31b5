"""What all mappings in a config share: known keys only, and errors that say where."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from rlcompare.errors import InputError, suggestion
from rlcompare.spec import values

Count = Annotated[int, BeforeValidator(lambda value: values.integer(value, 1))]


class Section(BaseModel):
    """A mapping in a config. A key with nothing after it counts as absent, and an unknown key is refused."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    #: Other spellings of keys.
    synonyms: ClassVar[dict[str, str]] = {}
    #: The key that a plain text stands for.
    shorthand: ClassVar[str | None] = None

    @classmethod
    def parse(cls, data: Any, source: str) -> Self:
        """Validate data, naming `source` and the place within it in any error."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
            problem = {
                "value_error": first["msg"].removeprefix("Value error, "),
                "missing": "is missing",
            }.get(first["type"], f"is wrong: {first['msg']}, not {first['input']!r}")
            raise InputError(sentence(source, f"{place or 'the config'} {problem}")) from None

    @classmethod
    def rearranged(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Rewrite the shorter forms that a section allows."""
        return data

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, str) and cls.shorthand:
            data = {cls.shorthand: data.strip()}
        if not isinstance(data, Mapping):
            raise ValueError(f"must be a mapping of keys to values, not {data!r}")
        result: dict[str, Any] = {}
        for written, value in cls.rearranged({key: value for key, value in data.items() if value is not None}).items():
            key = cls.synonyms.get(written, written)
            if key not in cls.model_fields:
                hint = suggestion(str(written), cls.model_fields)
                if "settings" in cls.model_fields:
                    hint += " Settings, such as gamma, go under 'settings'."
                raise ValueError(f"has no key {written!r}. {hint}")
            if key in result:
                raise ValueError(f"gives {key!r} twice, once as {written!r}")
            result[key] = value
        return result


def sentence(source: str, problem: str) -> str:
    """Join where an error lies, which is empty for flags, and what it is."""
    return (f"{source}: " if source else "") + problem + ("" if problem.endswith((".", "?")) else ".")
