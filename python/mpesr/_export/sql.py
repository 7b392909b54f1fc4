"""Predicates and SELECT statements in a SQL dialect. sqlglot quotes every name and value."""

import datetime
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mpesr._base.errors import import_extra
from mpesr._data.schema import FeatureSchema
from mpesr._data.times import convert_to_number
from mpesr._export.predicates import Predicate, get_value_type

#: A sqlglot expression.
type Expression = Any
#: One name, or the parts of a qualified name such as ("sales", "loans").
type TableName = str | Sequence[str]

#: These store NaN apart from NULL, and it equals itself.
NAN_DIALECTS = ("postgres", "duckdb", "redshift", "snowflake", "spark", "databricks")
#: Columns are qualified by it, because SQLite reads an unknown quoted name as a string.
TABLE_ALIAS = "t"
_EPOCH = datetime.datetime(1970, 1, 1)


def _floor_to_microseconds(seconds: float) -> int:
    """Return the largest count whose value in seconds, as float64, is <= `seconds`."""
    low, high = math.floor(seconds - 1) * 10**6, math.ceil(seconds + 1) * 10**6
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if middle / 1e6 <= seconds else (low, middle)
    return low


def _check_text(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}")
    return text


class SqlBuilder:
    def __init__(self, schema: FeatureSchema, dialect: str) -> None:
        self._exp = import_extra("sqlglot.expressions", "sql")
        dialects = import_extra("sqlglot.dialects", "sql")
        if not isinstance(dialect, str) or not dialects.Dialect.get(dialect):
            raise ValueError(
                f'dialect must be one of sqlglot\'s, such as "postgres", "duckdb" or "sqlite", not '
                f"{dialect!r}"
            )
        self._schema, self._dialect = schema, dialect

    def create_column(self, name: str) -> Expression:
        return self._exp.column(_check_text(name), TABLE_ALIAS, quoted=True)

    def create_literal(self, value: Any) -> Expression:
        """A float has an exponent, without which some engines read it as a decimal."""
        if isinstance(value, bool):
            return self._exp.Boolean(this=value)
        if isinstance(value, float):
            text = repr(float(value))
            return self._exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)
        if isinstance(value, int):
            return self._exp.Literal.number(value)
        return self._exp.Literal.string(_check_text(str(value)))

    def _cast_to(self, expression: Expression, type_name: str) -> Expression:
        return self._exp.Cast(this=expression, to=self._exp.DataType.build(type_name))

    def create_case(
        self,
        branches: Iterable[tuple[Expression, Expression]],
        default: Expression,
        subject: Expression = None,
    ) -> Expression:
        """Return the result of the first branch whose condition holds, or equals `subject`."""
        tests = [self._exp.If(this=condition, true=result) for condition, result in branches]
        return self._exp.Case(this=subject, ifs=tests, default=default) if tests else default

    def select_values(
        self, conditions: Sequence[Expression], values: Sequence[Any], subject: Expression = None
    ) -> Expression:
        """Like `create_case`, for constants. The last value is the default."""
        *results, default = map(self.create_literal, values)
        case = self.create_case(zip(conditions, results, strict=True), default, subject)
        return self._cast_to(case, "double") if isinstance(values[-1], float) else case

    def _create_time(self, index: int, value_type: str, seconds: float) -> Expression:
        """Return the last date, duration or time of day that is at most `seconds`."""
        count, is_zoned = _floor_to_microseconds(seconds), bool(self._schema[index].time_zone)
        if value_type == "duration":
            return self._cast_to(self.create_literal(f"{count} microseconds"), "interval")
        moment = _EPOCH + datetime.timedelta(microseconds=count)
        if value_type == "time":
            return self._cast_to(self.create_literal(moment.time()), "time")
        text = f"{moment}+00:00" if is_zoned else str(moment)
        return self._cast_to(self.create_literal(text), "timestamptz" if is_zoned else "timestamp")

    def _compare_sqlite_text(self, index: int, value_type: str, seconds: float) -> Expression:
        """SQLite holds dates and times as ISO 8601 text, which sorts like its values."""
        exp, column = self._exp, self.create_column(self._schema.get_name(index))
        bound = _EPOCH + datetime.timedelta(microseconds=_floor_to_microseconds(seconds) + 1)
        # Without its trailing zeros, the bound is a prefix of every spelling of its value.
        date, time = bound.date(), f"{bound:%H:%M:%S.%f}".rstrip("0:.")
        if value_type == "time":
            return exp.LT(this=column, expression=self.create_literal(time))
        if self._schema[index].time_zone:
            arguments = [self.create_literal("%Y-%m-%d %H:%M:%f"), column]
            text = exp.Anonymous(this="STRFTIME", expressions=arguments)
        else:
            arguments = [column, self.create_literal("T"), self.create_literal(" ")]
            text = exp.Anonymous(this="REPLACE", expressions=arguments)
        return exp.LT(this=text, expression=self.create_literal(f"{date} {time}".rstrip()))

    def _test_threshold(self, index: int, value_type: str, threshold: float) -> Expression:
        is_sqlite = self._dialect == "sqlite"
        if is_sqlite and value_type in ("date", "time"):
            return self._compare_sqlite_text(index, value_type, threshold)
        if value_type == "number" or is_sqlite:
            bound = self.create_literal(threshold)
        else:
            bound = self._create_time(index, value_type, threshold)
        return self._exp.LTE(
            this=self.create_column(self._schema.get_name(index)), expression=bound
        )

    def _test_categories(
        self, index: int, value_type: str, categories: Sequence[Any]
    ) -> Expression:
        exp = self._exp
        if value_type not in ("date", "duration"):
            column = self.create_column(self._schema.get_name(index))
            return exp.In(this=column, expressions=list(map(self.create_literal, categories)))
        ranges = [
            exp.and_(
                self._test_threshold(index, value_type, seconds),
                exp.not_(
                    self._test_threshold(index, value_type, math.nextafter(seconds, -math.inf))
                ),
            )
            for seconds in map(convert_to_number, categories)
        ]
        return self.create_case([(each, exp.true()) for each in ranges], exp.false())

    def _test_missing(self, index: int, value_type: str) -> Expression:
        exp, feature = self._exp, self._schema[index]
        column = self.create_column(self._schema.get_name(index))
        is_null = exp.Is(this=column, expression=exp.Null())
        if value_type == "text" and "" not in feature.categories:
            # The cast lets an enumerated type be compared with a text that is not its label.
            text = self._cast_to(column.copy(), "text")
            return exp.or_(
                is_null, exp.EQ(this=text, expression=self.create_literal("")), copy=False
            )
        if value_type == "number" and self._dialect in NAN_DIALECTS:
            nan = self._cast_to(self.create_literal("NaN"), "double")
            return exp.or_(is_null, exp.EQ(this=column.copy(), expression=nan), copy=False)
        return is_null

    def create_condition(self, predicate: Predicate) -> Expression:
        """Return a condition that is true where `predicate` holds, and otherwise false or NULL."""
        exp, index = self._exp, predicate.column
        value_type = get_value_type(self._schema[index], self._schema.get_name(index))
        is_missing = self._test_missing(index, value_type)
        if predicate.threshold is not None:
            test = self._test_threshold(index, value_type, predicate.threshold)
        elif predicate.categories:
            test = self._test_categories(index, value_type, predicate.categories)
        elif (predicate.categories is None) != predicate.is_negated:
            return exp.true() if predicate.accepts_missing else exp.not_(is_missing, copy=False)
        else:
            return is_missing if predicate.accepts_missing else exp.false()
        if predicate.is_negated:
            test = exp.Not(this=exp.Paren(this=test))
        if predicate.accepts_missing:
            return exp.or_(test, is_missing, copy=False)
        # A missing value fails a test, but may pass its negation.
        if predicate.is_negated:
            return exp.and_(test, exp.not_(is_missing, copy=False), copy=False)
        return test

    def create_select(
        self,
        source: TableName | Expression,
        keep: Sequence[str],
        outputs: Iterable[tuple[str, Expression]],
    ) -> Expression:
        """Select the columns `keep` and the named `outputs` from a table or from another SELECT."""
        exp, alias = (
            self._exp,
            self._exp.TableAlias(this=self._exp.to_identifier(TABLE_ALIAS, True)),
        )
        if isinstance(source, exp.Select):
            table = exp.Subquery(this=source, alias=alias)
        else:
            parts = [source] if isinstance(source, str) else source
            if (
                not isinstance(parts, Sequence)
                or not 1 <= len(parts) <= 3
                or not all(isinstance(part, str) and part for part in parts)
            ):
                raise ValueError(f"table must be a name, or a tuple of up to three, not {source!r}")
            names = [exp.to_identifier(_check_text(part), True) for part in reversed(parts)]
            table = exp.Table(
                **dict(zip(("this", "db", "catalog"), names, strict=False)), alias=alias
            )
        columns = list(map(self.create_column, keep))
        for name, expression in outputs:
            if name.casefold() in map(str.casefold, keep):
                raise ValueError(f"keep has {name!r}, which is also the name of an output column")
            columns.append(
                exp.Alias(this=expression, alias=exp.to_identifier(_check_text(name), True))
            )
        return exp.Select(expressions=columns).from_(table, copy=False)

    def format_query(self, select: Expression) -> str:
        return str(select.sql(dialect=self._dialect, copy=False))


def check_keep(keep: str | Iterable[str]) -> list[str]:
    names = [keep] if isinstance(keep, str) else list(keep)
    if not all(isinstance(name, str | np.str_) for name in names):
        raise ValueError(f"keep must hold column names, not {keep!r}")
    return list(dict.fromkeys(map(str, names)))
