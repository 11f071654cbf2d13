"""Finding the columns that the settings name, before anything is scanned."""

from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.errors import InputError, listed, shown, suggestion
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.spark_names import quoted


@dataclass(frozen=True)
class Field:
    setting: str
    name: str
    column: Column
    type: T.DataType

    def wrong_type(self, wanted: str) -> InputError:
        return InputError(
            f"`{self.setting}` is {shown(self.name)}, a column of type "
            f"{self.type.simpleString()[:60]}. Name a column of {wanted}."
        )

    def as_text(self) -> Column:
        if not isinstance(self.type, T.AtomicType | T.NullType):
            raise self.wrong_type("plain values, such as text")
        return self.column.cast("string")


@dataclass(frozen=True)
class Schema:
    """The columns of one input. A field of a struct is named `outer.inner`."""

    role: str
    struct: T.StructType

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def find(self, setting: str, name: str) -> Field:
        matches = self._matches(name)
        names = [".".join(path) for path, _ in _paths(self.struct)]
        if not matches:
            raise InputError(
                f"`{setting}` is {shown(name)}, but the {self.role} has no such column."
                f"{suggestion(name, names)} Its columns are {listed(names, 100)}."
            )
        if len(matches) > 1:
            raise InputError(
                f"`{setting}` is {shown(name)}, which fits {len(matches)} columns of the "
                f"{self.role}: {listed('.'.join(path) for path, _ in matches)}. Rename all but one."
            )
        path, type_ = matches[0]
        return Field(setting, name, F.col(quoted(*path)), type_)

    def _matches(self, name: str) -> list[tuple[tuple[str, ...], T.DataType]]:
        return [(p, t) for p, t in _paths(self.struct) if folded(".".join(p)) == folded(name)]


def with_default_columns(settings: Settings, source: Schema, audit: Schema | None) -> Settings:
    """The settings, with the columns that are used if present spelled out."""
    taken = {folded(name or "") for name in (*settings.breakdown, settings.failure_tags)}
    update: dict[str, object] = {}
    if not (settings.model or settings.prediction.columns or "model" in taken):
        update["model"] = "model" if source.has("model") else None
    if settings.strata is None:
        update["strata"] = ("stratum",) if source.has("stratum") or settings.stratified_by else ()
    kind = settings.failure_type or "failure_type"
    is_present = source.has(kind) or bool(audit and audit.has(kind))
    if settings.failure_type and not is_present:
        source.find("failure_type", kind)
    if is_present and (settings.failure_type or kind not in taken):
        update["failure_type"] = kind
        beside_labels = (audit or source).has(kind)
        if settings.failure_tags or (settings.label.columns and beside_labels):
            other = "failure_tags" if settings.failure_tags else "label.columns"
            raise InputError(
                f"`{other}` gives the failure types, but so does the column {shown(kind)}. "
                f"Remove `{other}`, or drop that column."
            )
    return settings.model_copy(update=update)


def _paths(struct: T.StructType) -> list[tuple[tuple[str, ...], T.DataType]]:
    paths: list[tuple[tuple[str, ...], T.DataType]] = []
    for field in struct.fields:
        paths.append(((field.name,), field.dataType))
        if isinstance(field.dataType, T.StructType):
            paths += [((field.name, *path), type_) for path, type_ in _paths(field.dataType)]
    return paths
