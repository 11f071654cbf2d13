"""Delta tables with a log that is written here, for features that delta-rs does not write."""

import base64
import json
from struct import pack

import pyarrow.parquet as pq


def column(name, type_, **metadata):
    return {"name": name, "type": type_, "nullable": True, "metadata": metadata}


def struct(*columns):
    return {"type": "struct", "fields": list(columns)}


def mapped(name, type_, number):
    """A column that files and statistics know as `col-NUMBER`."""
    names = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{number}"}
    return column(name, type_, **names)


def creation(*columns, features=(), **properties):
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    protocol |= {"readerFeatures": list(features), "writerFeatures": list(features)}
    metadata = {
        "id": "0b5e9d0c-7d0e-4c55-9a43-6f1d1f0c2a11",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(struct(*columns)),
        "partitionColumns": [],
        "configuration": properties,
    }
    return [{"protocol": protocol}, {"metaData": metadata}]


def added(folder, name, rows, **statistics):
    """Saves the rows, and returns the action that adds them."""
    folder.mkdir(exist_ok=True)
    pq.write_table(rows, folder / name)
    action = {"path": name, "partitionValues": {}, "modificationTime": 0, "dataChange": True}
    action["size"] = (folder / name).stat().st_size
    if statistics:
        action["stats"] = json.dumps({"numRecords": len(rows), **statistics})
    return {"add": action}


def without_first_two(action):
    """The `add` action with an inline deletion vector: a Roaring bitmap in Z85."""
    bitmap = pack("<iqiiihhi2h", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 0, 1)
    to_z85 = bytes.maketrans(
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
        b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
    )
    text = base64.b85encode(bitmap).translate(to_z85).decode()
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": 36, "cardinality": 2}
    return {"add": action["add"] | {"deletionVector": vector}}


def removed(name):
    return {"remove": {"path": name, "deletionTimestamp": 0, "dataChange": True}}


def commit(folder, version, *actions, last=None):
    """With `last`, writes the file that stands for the commits from `version` to it."""
    name = f"{version:020}.json" if last is None else f"{version:020}.{last:020}.compacted.json"
    (folder / "_delta_log").mkdir(parents=True, exist_ok=True)
    (folder / "_delta_log" / name).write_text("".join(f"{json.dumps(a)}\n" for a in actions))
