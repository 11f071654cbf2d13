"""The sections of a settings file for an unknown table. What only the user knows is left open."""

import re

from spec_metrics.engine.quoting import quoted
from spec_metrics.errors import counted, listed, shown
from spec_metrics.init_file.columns import VOTERS, ProfiledInput, stem
from spec_metrics.init_file.recipes import comment, found, reading, scalar, sequence, shared_scale
from spec_metrics.init_file.roles import Roles

TITLE = comment(
    "Proposed from the names and values of the columns. Read it through and fill in what is open: "
    "`spec-metrics check` names what is still missing."
)
MEASUREMENT = [
    "# How rows came to be labelled:",
    "#   random    every row had the same chance",
    "#   by_flag   so many flagged rows and so many passed ones",
    "#   by_class  a collection of known failures and known good rows",
    "#   weighted  each row by its own chance, whose inverse is in the column `weight`",
    "design:",
    "output: ./results",
]
_VOTES = rf"(human |expert )?({VOTERS}|annotation|human|expert)( (label|vote|score|rating))?"
_MAJORITY = "on_duplicate: majority  # of an item's annotators"


def verdict_section(roles: Roles) -> list[str]:
    lines = _arrays(roles.source, "query") + _without_false_type(roles, roles.source, "query")
    lines += reading("prediction", roles.verdicts, roles.source, scale=_scale(roles))
    if others := [c.name for c in roles.others if not c.is_numeric and roles.is_like_label(c)]:
        lines += comment(f"With values like the label's too: {listed(others)}")
    for key, meaning in (("model", "The judges"), ("failure_type", "The kinds of failure")):
        if column := getattr(roles, key):
            lines += [*comment(f"{meaning}: {found(column)}"), f"{key}: {scalar(column.name)}"]
    lines += _split(roles) + _id(roles)
    if roles.date:
        lines += [f"date: {scalar(roles.date.name)}", "periods: [week, all]  # or day, month, 28d"]
    for column in roles.strata:
        lines += comment(f"{shown(column.name)}: {found(column)}")
    if roles.other_strata:
        lines += comment(f"Possible strata too: {listed(c.name for c in roles.other_strata)}")
    return [*lines, f"strata: {sequence(c.name for c in roles.strata)}  # to break results down by"]


def label_section(roles: Roles, ids: list[str], is_of_recipe: bool = False) -> list[str]:
    """`ids` are those of the section on verdicts, which may be a recipe's."""
    table, label, scale = roles.labelled, roles.label, [] if is_of_recipe else _scale(roles)
    lines = _arrays(table, "audit_query") if roles.audit else []
    if label is None and roles.audit is None:
        lines += ["# If the labels are in another table, run `init` again with --audit."]
    if tags := roles.failure_tags:
        lines += [f"failure_tags: {scalar(tags.name)}  # it is filled on labelled failures only"]
    if roles.siblings:
        names = listed(column.name for column in roles.siblings)
        lines += comment(f"{names} look like a column for each annotator. To make a row for each:")
        # `label_1` and `label_2` may as well answer two questions.
        if ids and label and label in roles.siblings and re.fullmatch(_VOTES, stem(label)):
            return (
                lines
                + _stacked(roles, ids)
                + reading("label", roles.siblings, table, "vote", scale)
            )
        lines += [f"# {line}" for line in _stacked(roles, ids or ["ID"])]
        lines += [f"# The label's column is then `vote`{'' if ids else ', and ID is your `id`'}."]
    if roles.audit:
        lines += _without_false_type(roles, table, "audit_query")
    lines += reading("label", [label] if label else [], table, scale=scale)
    if ids and roles.has_votes:
        lines += ["# An id repeats only as a row for each label that it was given."]
        lines += [f"annotator: {scalar(c.name)}" for c in [roles.annotator] if c] + [_MAJORITY]
    elif roles.audit_key and (n_repeats := table.n_repeats(roles.audit_key)):
        lines += comment(
            f"In the audit, the id repeats on {counted(n_repeats, 'row')}. If they answer several "
            "questions, set `failure_type`. If they are votes, set `on_duplicate: majority`."
        )
    return lines


def _scale(roles: Roles) -> list[str]:
    return shared_scale(roles.verdicts, [roles.label]) if roles.label else []


def _split(roles: Roles) -> list[str]:
    # A run takes up a column called `model` by itself, and checks it against the labels.
    default = None if roles.model or roles.verdicts[1:] else roles.source.find("model")
    if not (column := roles.split if roles.key else default):
        return []
    name, is_default = shown(column.name), column is default
    if roles.split_kind in ("unknown", None):
        text = (
            f"{name} has {found(column)}. If they are judges, name the "
            "column here. If they wrote the answers, add it to `id` and `strata` instead."
        )
        return [*comment(text), f"# model: {scalar(column.name)}" if is_default else 'model: "?"']
    if roles.split_kind != "generators":
        return []
    lines = comment(f"An id has a row for each {name}, and they are not the judges.")
    if not roles.labelled.find(column.name):
        lines += comment(f"The audit lacks {name}. Add it there, to say which answer was labelled.")
    return lines


def _id(roles: Roles) -> list[str]:
    if roles.ids:
        return [f"id: {sequence(column.name for column in roles.ids)}  # what names an item"]
    lines = ["# id: []  # the columns that name an item, to find repeats and to join labels"]
    for column in roles.id_columns[:1]:
        names = tuple(roles.source.own([column, roles.model, roles.failure_type]))
        repeats = counted(roles.source.n_repeats(names), "row")
        lines += comment(
            f"{shown(column.name)} repeats on {repeats}. If such rows are one item, set `id` and "
            "`on_duplicate`. If they belong together, as turns do, set `cluster`."
        )
    return lines


def _stacked(roles: Roles, ids: list[str]) -> list[str]:
    table, split = roles.labelled, roles.split
    beside = [split, roles.model, roles.failure_type, roles.failure_tags, table.find("weight")]
    kept = ", ".join(map(quoted, dict.fromkeys([*ids, *table.own(beside)])))
    votes = ", ".join(f"'{n}', string({quoted(*c.path)})" for n, c in enumerate(roles.siblings, 1))
    query = f"SELECT {kept}, stack({len(roles.siblings)}, {votes}) AS (voter, vote) FROM input"
    return [f"audit_query: {scalar(query)}", "annotator: voter", _MAJORITY]


def _without_false_type(roles: Roles, table: ProfiledInput, key: str) -> list[str]:
    if not (column := roles.false_type(table)):
        return []
    kept = ", ".join(quoted(name) for name in table.names if name != column.name)
    text = f"{shown(column.name)} is not what a row was judged for, so this leaves it out."
    return [*comment(text), f"{key}: {scalar(f'SELECT {kept} FROM input')}"]


def _arrays(table: ProfiledInput, key: str) -> list[str]:
    lines = []
    for name, query in table.arrays().items():
        advice = ". If they are people's, make it the `audit_query`" if key == "query" else ""
        lines += comment(f"{shown(name)} is an array of objects. This gives each a row{advice}:")
        lines += [f"# {key}: {scalar(query)}"]
    return lines
