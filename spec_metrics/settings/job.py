"""The settings object. The texts below its fields are also the manual's."""

import datetime as dt
import hashlib
import json
import os
import re
from dataclasses import replace
from typing import Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import Field, ValidationInfo, field_validator, model_validator

from spec_metrics.designs import DESIGNS
from spec_metrics.designs.design import Design, Method
from spec_metrics.designs.sampled import OWN_COLUMN
from spec_metrics.designs.weighted import Weighted
from spec_metrics.errors import listed, shown, suggestion
from spec_metrics.formatting import folded
from spec_metrics.queries import Query, names_in, words_of
from spec_metrics.rates import ALL_RATES
from spec_metrics.settings.fields import (
    Confidence,
    DesignName,
    IntervalMethod,
    Name,
    Names,
    Periods,
    PrevalenceInterval,
    Strict,
)
from spec_metrics.settings.gates import Gates
from spec_metrics.settings.outcome import Outcome, Score
from spec_metrics.settings.voters import (
    Annotator,
    FlaggedBy,
    Model,
    OnDuplicate,
    Rule,
    Version,
    Versioned,
)
from spec_metrics.tables.daily import ANY_TYPE, BALLOTS
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.joint import Limits
from spec_metrics.tally.scale import MISSING, NEGATIVE, POSITIVE

# Cells counted under different values of these cannot be added together.
_COUNTING_KEYS = {
    "model",
    "failure_type",
    "strata",
    "where",
    "audit_where",
    "query",
    "audit_query",
    "prediction",
    "label",
    "no_verdict",
    "date",
    "timezone",
    "weight",
    "id",
    "cluster",
    "on_duplicate",
    "on_tie",
    "annotator",
    "flagged_by",
    "failure_tags",
    "score",
    "date_order",
    "decimal",
}

Quoting = Literal["doubled", "backslash", "none"]

NO_OUTCOME = (
    "classes without values are neither better nor worse. Give them values in `scale`, or list "
    "the failures under `positive`"
)


def setting_for(role: str, key: str) -> str:
    """The setting that says `key` of the source or of the audit."""
    return key if role == "source" else f"{role}_{key}"


class Settings(Strict):
    design: DesignName
    """How the labelled rows were picked: `random`, `by_flag`, `by_class` or `weighted`."""
    confidence: Confidence = 0.95
    """The level of every interval."""
    interval: IntervalMethod = "guarded"
    """For directly measured rates: `guarded`, `wilson`, `midp` or `exact`."""
    prevalence_interval: PrevalenceInterval = "mover"
    """Under `by_class`, `lang_reiczigel` is for comparing with published figures."""
    source: Name | None = None
    """The traffic: a catalog table or view, or a path to Delta, Parquet, CSV, JSON or Excel."""
    audit: Name | None = None
    """The labels, if they are not in `source`."""
    audit_kind: Literal["labels", "reference"] | None = None
    """`labels` are joined to the source on `id`. A `reference` set has verdicts of its own."""
    output: Name | None = None
    """A folder, a URI or a catalog schema, which `run` needs. One job owns one output."""
    stratified_by: Names = ()
    """Those `strata` that had quotas of their own."""
    flagged_by: FlaggedBy | None = None
    """Under `by_flag`, whose flags decided what was labelled, if not each row's own: a judge, a
    `{version}`, or an earlier rule such as `{column, positive_when}`."""
    weight: Name = "weight"
    """Under `weighted`, the column beside the label that holds 1 / the row's chance of one."""
    model: Model | None = None
    """The column that names the judge, by default `model`. `{column, version}` adds its version."""
    failure_type: Name | None = None
    """The column that says what was checked, by default `failure_type`."""
    failure_tags: Name | None = None
    """A column that lists a labelled failure's types: an array, a JSON list or one value."""
    strata: Names | None = None
    """The columns that break the results down, by default `stratum`."""
    id: Names = ()
    """The columns that name an item. They are needed to join an audit and to find repeats."""
    cluster: Names = ()
    """The columns that name rows which tend to fail together. `[]` says that there are none."""
    on_duplicate: OnDuplicate = "error"
    """For rows of one item that conflict: `error`, `majority`, `any_positive` or `{latest:
    COLUMN}`. For annotators with `experts` or a `scale`, the default is `majority`."""
    on_tie: Literal["half", "unlabelled", "positive", "negative"] = "half"
    """What tied labels count as: `half` a failure, `positive`, `negative` or `unlabelled`."""
    annotator: Annotator | None = None
    """The column that says who gave a label, or `{column, latest, experts}`."""
    query: Query | None = None
    audit_query: Query | None = None
    """One `SELECT` that reshapes that input. Without `audit`, both read the source."""
    where: Name | None = None
    audit_where: Name | None = None
    """A Spark SQL condition on that input, after its query."""
    prediction: Outcome = Outcome(column="prediction")
    """The verdict's column, and how it is read."""
    label: Outcome = Outcome(column="label")
    """The label's column, and how it is read."""
    score: Score | None = None
    """For ROC curves beside a stored verdict: `{column, higher_is: positive or negative}`."""
    no_verdict: Literal["exclude", "negative", "positive"] = "exclude"
    """What a row without a verdict counts as in the judge's rates: `exclude`, `negative` or
    `positive`. The prevalence is always that of all the rows."""
    max_invalid: float = Field(default=0.01, ge=0, le=1)
    """The share of verdicts, labels or dates that may be unreadable before the run stops."""
    date: Name | None = None
    """The date or timestamp column."""
    timezone: str = "UTC"
    """The zone whose days count, such as `Europe/Berlin`."""
    periods: Periods = ()
    """Any of `day`, `week`, `month`, a trailing window up to `366d`, and `all`. The default is
    `day` with a `date`, and otherwise `all`."""
    late_label_days: int = Field(default=7, ge=0, le=3660)
    """Each night counts this many earlier days again, for their late labels."""
    calibration_days: int = Field(default=0, ge=0, le=3660)
    """A period with few labels, or none, is corrected with those of this many days before it."""
    baseline_days: int = Field(default=0, ge=0, le=3660)
    """Each period is compared with this many days before it."""
    gates: Gates = ()
    """The limits that `gate` holds the results to."""
    date_order: Literal["day_first", "month_first"] | None = None
    """`day_first` or `month_first`, for 03/04/2026. Dates with points are day first."""
    decimal: Literal["point", "comma"] | None = None
    """`comma` or `point`, for 1,250."""
    encoding: Name = "utf-8"
    audit_encoding: Name = "utf-8"
    """Such as `cp1252` or `utf-16`."""
    quoting: Quoting | None = None
    audit_quoting: Quoting | None = None
    """How a quote inside a value is written: `doubled`, `backslash`, or `none` if it is text."""
    sheet: Name | None = None
    audit_sheet: Name | None = None
    """The worksheet, by default the one that has the columns."""

    @field_validator("source", "audit", "output", mode="before")
    @classmethod
    def _location_as_text(cls, location: Any) -> Any:
        if isinstance(location, os.PathLike):
            # `Path("results")` is a folder, though its text has no slash.
            return os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111
        if re.match(r"\w+://([^/:]+:[^@]+@|.*[?&](sig|X-Amz-\w+)=)", str(location)):
            raise ValueError(
                "it holds a password or a signature, which would be stored with the results. "
                "Put that in the environment, as in AWS_SECRET_ACCESS_KEY."
            )
        if isinstance(location, str) and "${" in location:
            raise ValueError(
                f"{shown(location)} holds a variable, and variables are not expanded. "
                "Write the location out, or pass it on the command line."
            )
        return location

    @field_validator("prediction", "label", mode="before")
    @classmethod
    def _name_the_column(cls, outcome: Any, info: ValidationInfo) -> Any:
        if isinstance(outcome, str):
            return {"column": outcome}
        if isinstance(outcome, list | tuple):
            return {"columns": outcome}
        if isinstance(outcome, dict) and not outcome.get("columns"):
            return {"column": info.field_name, **outcome}
        return outcome

    @field_validator("label")
    @classmethod
    def _classes_in_one_order(cls, label: Outcome, info: ValidationInfo) -> Outcome:
        theirs = info.data["prediction"].scale if "prediction" in info.data else None
        order, own = [name.lower() for name in theirs or ()], label.scale or {}
        if label.classes.values or sorted(order) != sorted(map(str.lower, own)) or not own:
            return label
        names = sorted(own, key=lambda name: order.index(name.lower()))
        return label.model_copy(update={"scale": dict.fromkeys(names)})

    @model_validator(mode="before")
    @classmethod
    def _votes_are_pooled(cls, given: Any) -> Any:
        """Annotators are expected to differ in their grades, and from the experts."""
        if not (isinstance(given, dict) and given.get("annotator") and given.get("id")):
            return given
        parts = {"scale": given.get("label"), "experts": given["annotator"]}
        may_differ = any(isinstance(own, dict) and own.get(key) for key, own in parts.items())
        return {"on_duplicate": "majority"} | given if may_differ else given

    @field_validator("date", mode="before")
    @classmethod
    def _column_and_not_day(cls, date: Any) -> Any:
        if isinstance(date, dt.date) or re.fullmatch(r"\d{4}-\d\d-\d\d", str(date)):
            raise ValueError(
                f"'{date}' is a day, but this setting names the date column. To pick days, give "
                "`start` and `end`; only `run` and `gate` take a day as `date`."
            )
        return date

    @field_validator("score", "annotator", mode="before")
    @classmethod
    def _from_its_column(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str) else given

    @field_validator("encoding", "audit_encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(
                f"{shown(encoding)} is not an encoding. Use one such as 'cp1252' or 'utf-16'."
            ) from None
        return encoding

    @field_validator("strata", "stratified_by", "id", "cluster", "periods")
    @classmethod
    def _no_repeats(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        folded = [name.casefold() for name in names or ()]
        if repeated := {name for name in folded if folded.count(name) > 1}:
            raise ValueError(f"{listed(sorted(repeated))} is listed twice. List it once.")
        return names

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in (zones := available_timezones()):
            raise ValueError(
                f"{shown(zone)} is not a time zone. Use a name such as 'Europe/Berlin'."
                + suggestion(zone, zones)
            )
        return zone

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.prevalence_interval == "lang_reiczigel" and self.audit_design.samples_traffic:
            raise ValueError(
                "`prevalence_interval` is 'lang_reiczigel', which holds only under "
                f"`design: by_class`, and `design` is {self.design!r}. Remove the setting."
            )
        if outside := [name for name in self.stratified_by if name not in self._possible_strata]:
            raise ValueError(
                f"`stratified_by` names {listed(outside)}, which is not in `strata`. Add it there."
            )
        if self.date is None and (dated := [name for name in self.periods if name != "all"]):
            raise ValueError(
                f"`periods` has {listed(dated)}, but there is no `date`. "
                "Set `date` to the date or timestamp column."
            )
        if self.weight != "weight" and not self.weight_column:
            raise ValueError(
                f"`weight` is {shown(self.weight)}, but `design` is {self.design!r}, which takes "
                "no weights. Set `design: weighted`, or remove `weight`."
            )
        for key in ("calibration_days", "baseline_days"):
            if self.date is None and (n_days := getattr(self, key)):
                raise ValueError(
                    f"`{key}` is {n_days}, but there is no `date`. "
                    "Set `date` to the date or timestamp column."
                )
        if not self.baseline_days and (gates := [g for g in self.gates if g.is_on_change]):
            raise ValueError(
                f"the gate on {gates[0]} needs a baseline. Set `baseline_days`, such as to 28."
            )
        return self

    @model_validator(mode="after")
    def _shape_agrees(self) -> Self:
        if self.flagged_by and not self.audit_design.has_quota_by_verdict:
            raise ValueError(
                f"`flagged_by` is {shown(self.flags_drawn_on)}, but `design` is {self.design!r}. "
                "Set `design: by_flag`, or remove `flagged_by`."
            )
        if self.leading_version and not self.version:
            raise ValueError(
                f"`flagged_by` names the version {shown(self.leading_version)}, but `model` has "
                "no `version`. Set `model: {version: COLUMN}`."
            )
        if self.prediction.skipped is not None:
            raise ValueError("`prediction` has `skipped`, which is for `label`. Use `missing`.")
        if self.prediction.columns and self.model_column:
            raise ValueError(
                f"`model` is {shown(self.model_column)}, but with `prediction.columns` each column "
                "is a judge. Remove `model`; to break results down by that column, put it in "
                "`strata`."
            )
        if self.prediction.columns and self.score:
            raise ValueError(
                f"`score` is {shown(self.score.column)}, but `prediction.columns` names several "
                "models. Remove `score`, and read score columns with `positive_when`."
            )
        if self.failure_tags and (self.failure_type or self.label.columns):
            other = "failure_type" if self.failure_type else "label.columns"
            raise ValueError(f"`failure_tags` and `{other}` both give the types. Keep one.")
        is_set = {"on_duplicate": self.on_duplicate != "error", "annotator": self.annotator}
        for key in (key for key in is_set if is_set[key] and not self.id):
            raise ValueError(f"`{key}` needs `id`. Set it to the columns that name an item.")
        if self.experts and not self.audit_design.samples_traffic:
            raise ValueError(
                f"`annotator` has `experts`, but under `design: {self.design}` the rows were "
                "picked by their first label, so checking some cannot correct the others. Keep "
                "only the experts' labels with `audit_where`, and remove `experts`."
            )
        if self.experts and self.on_duplicate == "error":
            raise ValueError(
                "`annotator` has `experts`, who differ from others. Set `on_duplicate: majority`."
            )
        if self.on_tie in ("positive", "negative") and not self.can_tie:
            raise ValueError(
                f"`on_tie` is {self.on_tie!r}, but under `on_duplicate: {self.on_duplicate}` "
                "nothing ties. Set `on_duplicate: majority`, or remove `on_tie`."
            )
        return self

    @model_validator(mode="after")
    def _scales_agree(self) -> Self:
        method, rule = self.method, self.drawing_rule
        if rule and rule.scale and not rule.classes.is_like(method.scale):
            raise ValueError("`flagged_by` has a `scale` that is not that of `prediction`. Use it.")
        for gate in self.gates:
            if gate.metric in ALL_RATES.keys() - method.rates.keys() - {"auc"}:
                raise ValueError(
                    f"the gate on {gate} needs a figure that this job lacks. Use one of "
                    f"{listed(method.rates, 20)}; the others need `positive_when` or a `scale`."
                )
            gate.refuse_beyond(method.scale_of(gate.metric))
        if not method.is_graded:
            return self
        obstacles = {
            "design": (not self.audit_design.samples_traffic)
            and "labels that were picked by class "
            "cannot show each class's share. Draw them from the traffic",
            "failure_tags": "a tag is the type of a failure, and not of a class. Make it a stratum",
            "score": "a curve ranks two classes. Measure it in a job without `scale`",
            "calibration_days": "a judge's errors on several classes cannot be carried to days "
            "without labels. Remove it",
            "baseline_days": not method.outcome and f"{NO_OUTCOME}, or remove `baseline_days`",
            "no_verdict": self.no_verdict != "exclude"
            and not method.is_binary
            and "no class is positive. Remove it",
            "on_duplicate": self.on_duplicate == "any_positive"
            and "votes for several classes need another rule. Use `majority`",
            "on_tie": self.on_tie != "half" and "a tie is shared among its classes. Remove it",
        }
        for key, reason in obstacles.items():
            if reason and (value := getattr(self, key)):
                found = shown(getattr(value, "column", value))
                raise ValueError(f"`{key}` is {found}, but the job has a `scale`, and {reason}.")
        if self.prediction.higher_is != "better":
            raise ValueError("`prediction` has `higher_is`, which is for `label`. Move it there.")
        return self

    @property
    def audit_design(self) -> Design:
        return DESIGNS[self.design]

    @property
    def model_column(self) -> str | None:
        return self.model.column if isinstance(self.model, Versioned) else self.model

    @property
    def version(self) -> str | None:
        """The column of the judge's versions. Opening the inputs makes it a sampling stratum."""
        return self.model.version if isinstance(self.model, Versioned) else None

    @property
    def version_key(self) -> str | None:
        return self.breakdown.key_of.get(self.version or "")

    def with_model(self, column: str | None, version: str | None) -> Self:
        model = Versioned(column=column, version=version) if version else column
        return self.model_copy(update={"model": model})

    def column_for(self, setting: str) -> str | None:
        column: str | None = self.model_column if setting == "model" else getattr(self, setting)
        return column

    @property
    def driver(self) -> str | None:
        """The judge that `flagged_by` names."""
        return self.flagged_by if isinstance(self.flagged_by, str) else None

    @property
    def drawing_rule(self) -> Rule | None:
        return self.flagged_by if isinstance(self.flagged_by, Rule) else None

    @property
    def drawn_classes(self) -> tuple[str, ...]:
        """The classes of the `scale`, if a row's chance of a label may depend on them."""
        scale = (self.drawing_rule or self.prediction).scale
        return tuple(scale or ()) if self.audit_design.favours_a_verdict else ()

    @property
    def leading_version(self) -> str | None:
        return self.flagged_by.version if isinstance(self.flagged_by, Version) else None

    @property
    def flags_drawn_on(self) -> str | None:
        """`flagged_by` in words."""
        rule = self.drawing_rule
        return rule.describe_positive() if rule else self.driver or self.leading_version

    @property
    def weight_column(self) -> str | None:
        """The column of weights, or None where the design works them out itself."""
        return self.weight if self.design == Weighted.name else None

    @property
    def breakdown(self) -> Strata:
        """`strata`, which is None until the source shows whether it has the default column."""
        return Strata(self.strata or ())

    @property
    def experts(self) -> tuple[str, ...]:
        return self.annotator.experts if self.annotator else ()

    @property
    def has_votes(self) -> bool:
        """Whether an item's labels are several people's, and not one's corrections."""
        return bool(self.annotator) or self.on_duplicate == "majority"

    @property
    def can_tie(self) -> bool:
        return self.on_duplicate not in ("error", "any_positive")

    @property
    def label_keys(self) -> list[str]:
        """Those of `OF_A_LABEL` that this job's `tally` has."""
        return ["tags"] * bool(self.failure_tags) + [BALLOTS] * bool(self.label.scale)

    @property
    def default_types(self) -> list[str]:
        """The failure types where no column names them."""
        return [ANY_TYPE] if self.failure_tags else [*self.label.names]

    @property
    def time_columns(self) -> list[str]:
        """Every column that may hold a date or a time."""
        rules = (self.on_duplicate, self.annotator)
        names = (self.date, *(getattr(rule, "latest", None) for rule in rules))
        return [name for name in names if name]

    @property
    def reported_periods(self) -> tuple[str, ...]:
        return self.periods or (("day",) if self.date else ("all",))

    @property
    def unit_keys(self) -> list[str]:
        """What a label is asked for, besides the id. Only flags of its own tie it to one judge."""
        per_model = self.audit_design.has_quota_by_verdict and self.model_column and not self.driver
        is_key = {"model": per_model, "failure_type": self.failure_type}
        return [key for key in is_key if is_key[key]]

    @property
    def draws_clusters(self) -> bool:
        """Whether `sample` takes whole clusters. A quota by verdict is one of single rows."""
        return bool(self.cluster) and not self.audit_design.has_quota_by_verdict

    @property
    def name_columns(self) -> list[str]:
        """The columns whose values name a judge, a failure type or a stratum."""
        series = [self.model_column or "model", self.failure_type or "failure_type"]
        return [*series, *self._possible_strata]

    @property
    def _possible_strata(self) -> tuple[str, ...]:
        named = ("stratum",) if self.strata is None else self.strata
        return (*named, self.version) if self.version else named

    @property
    def named_columns(self) -> set[str]:
        """Every column that an input may be asked for, folded."""
        names = [*self.id, *self.cluster, *self.name_columns, *self.time_columns]
        names += [*self.prediction.names, *self.label.names]
        optional = [self.weight, self.failure_tags]
        optional += [
            given.column for given in (self.score, self.annotator, self.drawing_rule) if given
        ]
        queried = names_in(self.query) | names_in(self.audit_query)
        return {folded(name) for name in (*names, *optional) if name} | queried

    @property
    def method(self) -> Method:
        if_missing = {"exclude": MISSING, "negative": NEGATIVE, "positive": POSITIVE}
        return Method(
            self.audit_design,
            Limits(self.confidence, self.interval, self.prevalence_interval),
            self.breakdown,
            replace(self.prediction.classes, if_missing=if_missing[self.no_verdict]),
            self.stratified_by,
            OWN_COLUMN if self.drawing_rule else self.driver,
            self.calibration_days,
            self.baseline_days,
            halves_ties=self.on_tie == "half",
            version=self.version if self.version_key else None,
            own_strata=(self.version,) if self.version and self.model_column else (),
            label_scale=self.label.classes,
            lacks_driver=self.audit_design.has_quota_by_verdict and not self.flagged_by,
            has_tags=bool(self.failure_tags),
            is_clustered=bool(self.cluster),
        )

    def query_on(self, role: str) -> str | None:
        return getattr(self, setting_for(role, "query"))

    def describe_audit(self) -> str:
        if self.audit_kind == "reference":
            return "a reference set, with verdicts of its own"
        return f"labels, joined on {', '.join(self.id)}"

    def as_json(self) -> str:
        return self.model_dump_json(exclude_none=True)

    def fingerprint(self) -> str:
        """Equal for two jobs whose count cells mean the same."""
        # Defaults are left out so that a setting added later changes no stored fingerprint.
        outcomes = {key: getattr(self, key) for key in ("prediction", "label")}
        plain = {
            k: o.model_copy(update={"missing": o.missing or None, "higher_is": "better"})
            for k, o in outcomes.items()
        }
        definition = self.model_copy(update=plain).model_dump(
            mode="json", include=_COUNTING_KEYS, exclude_defaults=True
        )
        for key in {"query", "audit_query"} & definition.keys():
            definition[key] = words_of(definition[key])
        for key in (key for key in outcomes if outcomes[key].scale):
            definition[key]["scale"] = [*definition[key]["scale"].items()]  # Their order counts.
        if self.on_tie == "unlabelled":  # Ties are stored alike, and halved when they are read.
            del definition["on_tie"]
        definition["weighted"] = bool(self.weight_column)
        return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:16]
