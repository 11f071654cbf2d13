"""A synthetic table with ordinary, NULL, NaN, negative, empty and odd values of each type."""

import datetime as dt
import random
import struct
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

NAN, INF = float("nan"), float("inf")
(NEGATIVE_NAN,) = struct.unpack(">d", bytes.fromhex("fff8000000000000"))
# No form may be refused for a value in the first rows.
N_ORDINARY, N_ROWS = 8, 48


def _days(*texts):
    return [text and dt.date.fromisoformat(text) for text in texts]


def _times(*texts):
    return [text and dt.datetime.fromisoformat(text) for text in texts]


def _decimals(*texts):
    return [text and Decimal(text) for text in texts]


# fmt: off
_TIMES = (
    _times("2026-01-02 00:00", "2026-01-01 23:59:59.999999", None, "2026-03-29 01:30",
           "2024-02-29 12:00:00.5", "2026-10-25 00:30", "2026-01-31 06:07:08"),
    _times("1969-12-31 23:59:59.5", "1970-01-01", "1900-01-01 12:00", "2100-07-01 01:00",
           "9999-12-30 23:59:59", "1582-10-10 01:02:03"),
)
_JSON = (
    ['{"a":1,"b":{"c":"x"},"l":[1,2]}', '{"a": "fail", "t": "caf\\u00e9 \\"q\\""}', None, "bad",
     '{"a": 0.75, "b": null, "l": []}', "{'a': 'x', 'b': {'c': true}}", '{"a":true}', ""],
    ['{"a":1.50}', '{"a":1e2}', '{"a":-0}', '{"a":0.00001}', '{"a":12345678.5}', '{"a":-0.0}',
     '{"a":0.9205234765917013}', '{"a":12345678901234567890123}', '{"a":3000000000}', '{"a":null}',
     '{"a":0.10000000000000001}', '{"a":"1"}', '{"a":"true","t":5}', '{"a":1,"z":NaN}', '{"a":NaN}',
     '{"a":"NaN"}', '{"a":-Infinity}', '{"a":1} trailing', '{"a":1}{"a":2}', '{"t":"x\ny","a":1}',
     '{"a":"x","b":"cut', '{"a":1,}', "{'a':True}", """{'a':'it"s', "t":'\\''}""", '{"a":01}',
     '{"a":{"z": 1.50, "c":"\\u00e9\\/\\u001b\\\\u001b"}}', '[{"a":1}, null]', "[]", '{"a":1},2',
     '{"a":"\\ud83d\\ude00"}', '{"a":"\\x"}', '{"A":1,"\\u0061":"1.50"}', " {} ", '"x"',
     '```json\n{"a":1}\n```', "null", '{"a":"{\\"c\\": 1}","b":"{\\"c\\": 1}"}', "{a:1}",
     '{"a":"","b":[1]}', '{"a":1e999,"b":{"c":1},"l":[null]}'],
)
# These may be refused.
_UNFIT_JSON = ['{"a":1,"a":2}', '{"a":null,"a":2}', '{"a":true,"a":2}', '{"a":"\\ud83d"}',
               '{"a":1,"a":null}', '{"a":"x","a":true,"a":1.5}', '{"b":1,"b":{"c":1},"a":[1]}',
               '{"a":1,"l":[1.0, 2e3]}', '{"l":[[1],{"a":"n"}]}', '{"a":{"c":1,"c":2}}',
               '{"t":1,"t":2,"a":3}']
# Each column's type, its ordinary values and its odd ones.
COLUMNS = {
    "y": (pa.int8(), [1, 0, None, -3, 5], [127, -128]),
    "i": (pa.int32(), [7, -7, 0, None, 1, 100, 2], [-1, 2**31 - 1, -(2**31), 16_777_217]),
    "j": (pa.int64(), [2, None, 5, -3, 1, 10], [0, 2**63 - 1, -(2**63), 2**53 + 1, -1]),
    "n": (pa.int32(), [1, 2, None, 3], [0, -1, -2, 40, -40]),
    "ep": (pa.int64(), [1767312000, None, 1767311999, 0, 1774747800], [-1, 1767312000123]),
    "x": (pa.float64(), [0.3, 0.1 + 0.2, None, -2.5, 0.285, 1.0, 0.0, 7.0],
          [NAN, NEGATIVE_NAN, INF, -INF, -0.0, 1e30, 1e-7, 1.005, 0.25, 12345678.9, 2.5, -0.04]),
    "f": (pa.float32(), [0.3, 0.7, None, -1.5, 2.0], [NAN, INF, -0.0, 16_777_216.0, 1e-5]),
    "m": (pa.decimal128(5, 2), _decimals("0.30", None, "-2.50", "1.00", "0.25", "2.35"),
          _decimals("0.00", "999.99", "-0.01")),
    "w": (pa.decimal128(38, 18), _decimals("0.3", None, "-7", "0.123456789012345678"),
          _decimals("0", "12345678901234567890.5")),
    "b": (pa.bool_(), [True, False, None], []),
    "s": (pa.string(), ["hello", "Hello World", None, "", "prod-eu", "O'Brien", " pad ", "a,b"],
          ["a_b", "a%b", "a\\b", "a.b.c", "x\ny", "hello\n", "x\r\n", "a\rb", "Straße", "İx", "ΑΣ",
           "😀b", "e\u0301", "\ta\t", "\u00a0a", "٣", "\u212a", "aaa", "a\0b", "$1", "\uffff"]),
    "t": (pa.string(), ["l", "-", "a", None, "hello"], ["", "😀", " ", "aa", "%", ".", "\\"]),
    "sn": (pa.string(), ["5", "20", None, "-3", "07"], [" 5 ", "+5", "0", "\t5\n"]),
    "sf": (pa.string(), ["2.50", "0.3", None, "-1", "1e2"],
           [" .5 ", "5.", "NaN", "nan", "-inf", "Infinity", "-0", "0.125", "1e400"]),
    "sb": (pa.string(), ["true", "false", None, "1"], ["T", " yes ", "n"]),
    "sd": (pa.string(), ["2026-01-02", None, "2025-12-31", "2024-02-29"],
           ["2026-1-5", "2026-02", "2026", " 2026-01-02 ", "2026-01-02T1"]),
    "st": (pa.string(), ["2026-01-02 03:04:05", None, "2026-01-01 23:00:00"],
           ["2026-01-02T00:30:00+02:00", "2026-01-02T01:02:03.1234567Z", "2026-01-02 1:2",
            "2026-01-02 01:02:03 UTC", "2026-01-02 01:02:03-0530", "2026-01-02", "2026-01-02 01",
            "2026-1-2 1:2:3.", "2026-01-02 01:02:03 +02"]),
    # Texts that are nearly numbers, and nearly times.
    "un": (pa.string(), ["5", None],
           ["", "5.0", "five", "9223372036854775808", "1e2", "5L", "٣", "1d", "0x1p1", "1,5", "1_0",
            "-nan", "-NaN", "+", "1e", "on", "2", "tr", "5\x7f", "\u00a05", "1e-400", "- 5", ".",
            "0.005", "infinit", "1E+1", "99.995"]),
    "ut": (pa.string(), ["2026-01-02", None],
           ["", "2026-02-30", "2026-01-02 x", "2026-01 x", "20260102", "01/02/2026", "today",
            "26-01-02", "+2026-01-02", "2026-01-02 24:00:00", "2026-01-02 23:59:60", "01:02",
            "2026-01-02 01:02:03 Europe/Berlin", "2026-01-02 01:02:03 EST", "2026-01-02t01:02:03z",
            "1767312000", "2026-01-02 01:02:03,5", "2026-01-02 01:02Z", "2026-01-02 01:02:03+2",
            "2026-01-02T", "2026-13", "2026-01-02 01:61", "12345", "2026-01-02  01:02", "2026-"]),
    "d": (pa.date32(), _days("2026-01-02", "2026-01-04", None, "2024-02-29", "2026-01-31",
                             "2025-12-29", "2027-01-03"),
          _days("1969-12-31", "1900-03-01", "9999-11-30", "1582-10-10", "0001-03-01")),
    "ts": (pa.timestamp("us", "UTC"), *_TIMES),
    "tn": (pa.timestamp("us"), _TIMES[0][::-1], _TIMES[1][::-1]),
    "a": (pa.list_(pa.string()), [["a"], ["c", "a", "a"], None, ["b", None]], [[], [None], [""]]),
    "ai": (pa.list_(pa.int64()), [[1, 2], None, [3, None, -1]], [[], [None], [2**62, 2**62]]),
    "ax": (pa.list_(pa.float64()), [[0.3], None, [1.5, None]], [[], [NAN, -0.0]]),
    "mp": (pa.map_(pa.string(), pa.int64()), [[("a", 1)], None, [("b", None), ("A", 2)]], [[]]),
    "r": (pa.struct({"k": pa.int64(), "v": pa.string()}),
          [{"k": 1, "v": "p"}, None, {"k": 5, "v": None}], [{"k": None, "v": None}]),
    "ar": (pa.list_(pa.struct({"k": pa.int64(), "v": pa.string()})),
           [[{"k": 1, "v": "p"}, {"k": 5, "v": None}], None],
           [[], [None, {"k": None, "v": "\x1b"}]]),
    "js": (pa.string(), *_JSON),
    "uj": (pa.string(), ['{"a":1}'], _UNFIT_JSON),
}
# fmt: on
# In place of the odd values on which arithmetic, or a place in an array, fails on either engine.
TAME = {"y": [9], "i": [-1, 16_777], "j": [-1, 2**40], "n": [1], "ai": [[None, 1, 2]]}


def write_rows(path, is_tame=False):
    """Every value stands at least once, beside others that are drawn."""
    columns, draw = {"id": pa.array(range(N_ROWS))}, random.Random(0)
    for name, (type_, ordinary, odd) in COLUMNS.items():
        odd = TAME.get(name, odd) if is_tame else odd
        # Each row that fails takes queries of its own to find.
        again = ordinary if name.startswith("u") else odd + ordinary
        rest = odd + draw.choices(again, k=N_ROWS - N_ORDINARY - len(odd))
        draw.shuffle(rest)
        columns[name] = pa.array((ordinary * N_ORDINARY)[:N_ORDINARY] + rest, type_)
    # Small groups of rows give the engines statistics to skip them by.
    pq.write_table(pa.table(columns), path, row_group_size=N_ORDINARY)
    return str(path)
