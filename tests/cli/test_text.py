"""Users' text stays text, in a terminal and in a spreadsheet."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacsquared.cli.predictions import set_cell
from pacsquared.cli.spreadsheet import text_cell, write_rows
from pacsquared.cli.terminal import printable, show_columns, show_json


def through_csv(cells):
    file = io.BytesIO()
    write_rows(file, [[*map(text_cell, cells), "end"]])
    (row,) = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    return row[:-1]


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "\r=1", "\n=1", "-1\n+A1", "＝1"]
)
def test_formulas_get_an_apostrophe(text):
    assert through_csv([text]) == ["'" + text]


@pytest.mark.parametrize(
    "text", ["-3", "+3", "-.5", "-1.234,5", "-2e-3", "-$4", "-7 %", "-", "", "a=b", "007", "ü"]
)
def test_numbers_and_plain_text_are_unchanged(text):
    assert through_csv([text]) == [text]


@given(st.lists(st.text(' \t\r\n",;=+-@1aü'), max_size=4))
def test_any_text_comes_back_whole_and_inert(cells):
    for cell, back in zip(cells, through_csv(cells), strict=True):
        assert back in (cell, "'" + cell)
        assert not back.lstrip().startswith(("=", "@"))


def test_a_terminal_gets_no_control_codes_from_csv():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    write_rows(terminal := Terminal(), [["\x1b[2J", "1"]])
    assert terminal.getvalue() == b"\\x1b[2J,1\n"


def test_a_stream_that_takes_a_little_at_a_time_gets_everything():
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:3])

    write_rows(slow := Slow(), [["one", "two"], ["3", "4"]])
    assert slow.getvalue() == b"one,two\n3,4\n"


def test_control_codes_are_spelt_out_and_letters_are_not():
    assert printable("größe 体\x1b]0;x\x07\x9b\u202e") == "größe 体\\x1b]0;x\\x07\\x9b\\u202e"


def test_columns_align_by_width_and_ignore_markup(capsys):
    show_columns([("体重", "[/red]"), ("a", ":smile:")])
    assert capsys.readouterr().out == "体重  [/red]\na     :smile:\n"


def test_json_is_strict(capsys):
    show_json({"a": [float("inf"), 1.5], "b": {"c": float("nan")}})
    assert json.loads(capsys.readouterr().out) == {"a": [None, 1.5], "b": {"c": None}}


@given(st.lists(st.text('ab|", \n', min_size=1), min_size=1))
def test_a_set_of_classes_can_be_split_again(labels):
    ((cell,),) = csv.reader(io.StringIO(text_cell(set_cell(labels)), newline=""))
    assert list(csv.reader(io.StringIO(cell, newline=""), delimiter="|")) == [labels]
