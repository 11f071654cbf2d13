"""Tables with one row for each item, which start with the user's `id` columns."""

from collections.abc import Sequence

from spec_metrics.tables.columns import Column, Table


def with_ids(table: Table, ids: Sequence[str]) -> Table:
    columns = (Column(name, "string", "Identifies the item.") for name in id_names(table, ids))
    return Table(table.name, (*columns, *table.keys), table.values, added=table.added)


def id_names(table: Table, ids: Sequence[str]) -> list[str]:
    """Named by the rules for strata, but with `id_` before a name that clashes."""
    return [
        name if len(name) == len(own) else name.replace("stratum_", "id_", 1)
        for name, own in zip(table.stratum_names(ids), ids, strict=True)
    ]


def item_names(table: Table, ids: Sequence[str], strata: Sequence[str]) -> list[str]:
    """What the id columns, and then the strata, are called in the table."""
    return id_names(table, ids) + with_ids(table, ids).stratum_names(strata)
