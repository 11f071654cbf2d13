"""Random conditions, made by putting the examples of sql_forms.py inside each other."""

import random
import re
from collections import defaultdict

from spec_metrics.engine.sail.sql.queries import Queries
from spec_metrics.engine.sail.sql.scope import Named
from spec_metrics.engine.sail.sql.syntax import parsed
from spec_metrics.engine.sail.sql.values import NUMBERS, TIMES, Value
from tests.support.sql_forms import EXPRESSIONS

_NUMBERS = ["0", "1", "2", "-3", "5", "7", "0.3", "2.5", "-0.5", "1e2", "0.7F", "'5'", "2026"]
_TIMES = [
    "'2026-01-02'",
    "DATE '2026-01-31'",
    "'2026-01-01 23:00:00'",
    "TIMESTAMP '2026-01-02 00:00'",
]
_CONSTANTS = {
    **dict.fromkeys(NUMBERS, _NUMBERS),
    **dict.fromkeys(TIMES, _TIMES),
    "string": ["''", "'hello'", "'a'", "'5'", "'l'", "'2026-01'", "'O''Brien'", "'1'"],
    "boolean": ["true", "false", "NULL"],
}
_TESTS = [
    *(f"{{0}} {operator} {{1}}" for operator in ("=", "<>", "<", "<=", ">", ">=", "<=>")),
    *("{1} > {0}", "{0} IN ({1}, {2})", "{0} NOT IN ({1}, {2})", "{0} BETWEEN {1} AND {2}"),
    *("{0} IS NULL", "{0} IS NOT NULL", "{0} IS DISTINCT FROM {1}"),
]
_LOGIC = ["{} AND {}", "{} OR {}", "NOT {} AND {}", "NOT ({} OR {})", "({}) = ({})", "{}"]
_WORD = re.compile(r"""'(?:[^'\\]|\\.)*'|"[^"]*"|(?<![.\w])[a-z]+\b(?![('])""")


class Conditions:
    def __init__(self, schema, seed):
        self.draw, self.examples = random.Random(seed), defaultdict(list)
        self.types = {field.name: field.dataType.simpleString() for field in schema}
        scope = Queries({}).scope([Named(f.name, Value(f.name, f.dataType)) for f in schema])
        # By the first word, so that a function with many examples is drawn no more often.
        by_start = defaultdict(list)
        for example in (e for e in EXPRESSIONS if not re.search(r"\bu[ntj]\b|current_", e)):
            type_ = scope.value(parsed(example)).type.simpleString()
            by_start[type_, re.match(r"\W*\w*", example)[0]].append(example)
        for (type_, _), examples in by_start.items():
            self.examples[type_].append(examples)

    def condition(self):
        return self.draw.choice(_LOGIC).format(self._test(), self._test())

    def _test(self):
        plain = [(t, len(e)) for t, e in self.examples.items() if t.split("(")[0] in _CONSTANTS]
        (type_,) = self.draw.choices(*zip(*plain, strict=True))
        value = self._value(type_, self.draw.choice((0, 1, 1, 2)))
        if type_ == "boolean":
            return value
        constants = self.draw.choices(_CONSTANTS[type_.split("(")[0]], k=2)
        if self.draw.random() < 0.2:
            constants[0] = self._value(type_, 1)
        return self.draw.choice(_TESTS).format(value, *constants)

    def _value(self, type_, depth):
        if not depth and (columns := [name for name, own in self.types.items() if own == type_]):
            return self.draw.choice(columns)

        def inner(word):
            is_free = self.types.get(word[0]) in self.examples and not re.fullmatch(
                "s.|js", word[0]
            )
            if depth < 2 or not is_free or self.draw.random() < 0.3:
                return word[0]
            return self.draw.choice(("{}", "({})")).format(self._value(self.types[word[0]], 1))

        return _WORD.sub(inner, self.draw.choice(self.draw.choice(self.examples[type_])))
