"""A stored schema holds no text that fewer than five rows share."""

import json
import pickle
import warnings

import numpy as np
import pytest

from pacsquared._reading.schema import Schema, infer_column
from pacsquared._reading.table import as_table
from pacsquared.errors import DataWarning, InputError

TEAMS = ["sales"] * 60 + ["legal"] * 5 + ["board"] * 4 + ["chair"]
AGES = [str(20 + n % 40) for n in range(70)]


def fitted(table, **roles):
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        schema = Schema.infer(table, pool=True, **roles)
    return Schema.from_json(json.loads(json.dumps(schema.to_json())))


def holds(stored, text):
    return text in json.dumps(stored.to_json()) or text.encode() in pickle.dumps(stored)


def test_rare_levels_are_pooled_and_are_no_surprise_later():
    table = as_table({"team": [*TEAMS, ""]})
    schema = fitted(table)
    assert schema.columns[0].levels == ("sales", "legal")
    assert schema.parse(table)[0].tolist() == [0] * 60 + [1] * 5 + [-2] * 5 + [-1]
    assert schema.parse(as_table({"team": ["chair", "new"]}))[0].tolist() == [-2, -2]
    assert infer_column(table, "team").levels == ("sales", "legal", "board", "chair")


def test_far_more_unknown_levels_than_training_pooled_are_announced():
    with pytest.warns(DataWarning, match="30 cells with a label that was rare or absent"):
        fitted(as_table({"team": TEAMS})).parse(as_table({"team": ["Sales dept"] * 30}))


@pytest.mark.parametrize("roles", [{}, {"keep": ["mail"]}, {"categorical": ["mail"]}])
def test_addresses_are_never_stored(roles):
    table = as_table({"mail": [f"u{n % 56}@example.org" for n in range(70)], "age": AGES})
    schema = fitted(table, **roles)
    assert not holds(schema, "example.org")
    assert len(schema.parse(table)) == 1 + bool(roles)


def test_a_spelling_that_few_rows_have_is_not_stored():
    table = as_table({"town": ["OsLo"] * 3 + ["OSLO"] * 2 + ["Rome"] * 5})
    schema = fitted(table)
    assert schema.columns[0].levels == ("oslo", "Rome")
    assert schema.parse(table)[0].tolist() == [0] * 5 + [1] * 5


def test_a_note_among_numbers_is_not_stored_yet_its_row_is_still_read():
    table = as_table({"age": [*AGES, "on sick leave", *["unknown"] * 5]})
    (column,) = fitted(table).columns
    for stored in (column, infer_column(table, "age", "number")):
        assert (holds(stored, "sick"), holds(stored, "unknown")) == (False, True)
    with pytest.warns(DataWarning, match="read as missing"):
        assert np.isnan(column.parse(table.take([70]))).all()
    with pytest.raises(InputError, match="where a number is expected"):
        column.parse(as_table({"age": TEAMS}))


def test_a_word_beside_a_lone_number_is_not_stored_as_its_unit():
    table = as_table({"leave": ["3 miscarriages"] + [""] * 9})
    schema = fitted(table)
    assert not holds(schema, "miscarriage")
    assert schema.parse(table)[0][0] == 3


def test_a_declared_code_is_stored_unless_it_is_the_words_of_a_few_rows(read):
    rows = [f"{age},{team}" for age, team in zip(AGES, TEAMS, strict=True)] + ["ask Jo,sales"]
    table = read("\n".join(["age,team", *rows]), missing=("ask jo", "-999", "refused"))
    schema = fitted(table)
    assert {column.style.missing for column in schema.columns} == {("-999", "refused")}
    with pytest.warns(DataWarning, match="read as missing"):
        assert np.isnan(schema.parse(as_table({"age": ["ask Jo"], "team": ["sales"]}))[0]).all()
