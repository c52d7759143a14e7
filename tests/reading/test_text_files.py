"""Awkward text files give the clean file's cells, or a message that names the cause."""

import bz2
import gzip
import lzma

import numpy as np
import pytest

from pacsquared._reading.files import ReadOptions, read_table
from pacsquared._storage import write_model
from pacsquared.errors import InputError

CLEAN = "city,rooms,price\nMálaga,3,12.5\nOslo,2,7.25\nOslo,4,30\n"
CELLS = {
    "city": ["Málaga", "Oslo", "Oslo"],
    "rooms": ["3", "2", "4"],
    "price": ["12.5", "7.25", "30"],
}
HEADER, BODY = CLEAN.split("\n", 1)


def cells(table):
    return {name: table.text(name) for name in table.names}


SILENT = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  city  rooms price\nMálaga      3  12.5\n  Oslo      2  7.25\n  Oslo      4    30",
    "space after comma": CLEAN.replace(",", ", "),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "ctrl-z": CLEAN + "\x1a",
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n", 2) + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty columns": "".join(f",{x.replace(',', ',,', 1)}\n" for x in CLEAN.splitlines()),
    "header spaces": CLEAN.replace("rooms", " rooms\xa0"),
    "all quoted": "".join('"' + x.replace(",", '","') + '"\n' for x in CLEAN.splitlines()),
    "commented header": "# " + CLEAN,
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}
NOTICED = {
    "title": ("Sales, by city\n\n" + CLEAN, "skipped 1 line above"),
    "padded title": ("Sales,,\n,,\n" + CLEAN, "skipped 1 line above"),
    "export details": ("Exported,2024-01-31\nRows,3\n" + CLEAN, "skipped 2 lines above"),
    "group names": ("Where,What,\n" + CLEAN, "skipped 1 line above"),
    "comments": ("# one, two, three\n" + CLEAN, "skipped 1 line above"),
    "units": (HEADER + "\n,(n),(EUR)\n" + BODY, "line 2, which looks like units"),
    "questions": (f"{HEADER}\nWhere do you live?,How many rooms?,At what price?\n{BODY}", "line 2"),
    "total": (CLEAN + "Total,9,49.75\n", "line 5: a total"),
    "note": (CLEAN + "\nSource: the land registry\n", "line 6: a total or a note"),
    "header again": (CLEAN.replace("Oslo,4", HEADER + "\nOslo,4"), "line 4: the header again"),
    "row of separators": (CLEAN.replace("Oslo,4", ",,\nOslo,4"), "line 4: no values"),
    "windows-1252": (CLEAN.encode("cp1252"), "--encoding"),
    "utf-16 le, no mark": (CLEAN.encode("utf-16-le"), "--encoding"),
    "utf-16 be, no mark": (CLEAN.encode("utf-16-be"), "--encoding"),
}


@pytest.mark.parametrize("case", SILENT)
def test_other_dialects_give_the_same_cells(read, case):
    table = read(SILENT[case])
    assert cells(table) == CELLS
    assert table.notices == ()


@pytest.mark.parametrize("case", NOTICED)
def test_what_is_set_aside_or_assumed_is_announced(read, case):
    content, notice = NOTICED[case]
    table = read(content)
    assert cells(table) == CELLS
    assert len(table.notices) == 1
    assert notice in table.notices[0]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("price\n1,5\n2,25\n", {"price": ["1,5", "2,25"]}),
        ("a,b\n1,5\n2,25\n", {"a": ["1", "2"], "b": ["5", "25"]}),
        ("1,5;2,5\n3,5;4,5\n", {"x0": ["1,5", "3,5"], "x1": ["2,5", "4,5"]}),
        ("home city\nNew York\nLos Angeles\n", {"home city": ["New York", "Los Angeles"]}),
        ("room\nRoom 12\nRoom 13\n", {"room": ["Room 12", "Room 13"]}),
        ("sold on\n3 May 2024\n4 May 2024\n", {"sold on": ["3 May 2024", "4 May 2024"]}),
        ('y\n1\n""\n3\n', {"y": ["1", "", "3"]}),
        ("tags,n\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "n": ["1", "2"]}),
        ("who;n\nLee, Al;1\nWu, Bo;2\n", {"who": ["Lee, Al", "Wu, Bo"], "n": ["1", "2"]}),
        (
            "town       n\nNew York   1\nOslo       2\n",
            {"town": ["New York", "Oslo"], "n": ["1", "2"]},
        ),
        (
            'a b\n"r 1" 1 2\n"r 2" 3 4\n',
            {"Unnamed: 0": ["r 1", "r 2"], "a": ["1", "3"], "b": ["2", "4"]},
        ),
        ("# a b\n1 2\n3 4\n", {"a": ["1", "3"], "b": ["2", "4"]}),
        (",y\n0,5\n1,7\n", {"Unnamed: 0": ["0", "1"], "y": ["5", "7"]}),
        ("#,y\n1,5\n2,7\n", {"#": ["1", "2"], "y": ["5", "7"]}),
        ("k,2019,2020\na,5,1\nb,7,2\n", {"k": ["a", "b"], "2019": ["5", "7"], "2020": ["1", "2"]}),
        ("0,1\n0.5,7\n2.5,8\n", {"0": ["0.5", "2.5"], "1": ["7", "8"]}),
        ("p,x\ne,x\np,b\ne,b\n", {"x0": list("pepe"), "x1": list("xxbb")}),
        ("a,b\nx,unknown\ny,2\nz,3\n", {"a": ["x", "y", "z"], "b": ["unknown", "2", "3"]}),
        ('a,b\n"say \\"hi\\"",1\n', {"a": ['say "hi"'], "b": ["1"]}),
        ('a\tb\n"Big" deal\t1\n5" nail\t2\n', {"a": ['"Big" deal', '5" nail'], "b": ["1", "2"]}),
        (
            "a,b\nTotal,1\nEsso,2\nTotal,3\n",
            {"a": ["Total", "Esso", "Total"], "b": ["1", "2", "3"]},
        ),
        (",Unnamed: 0\n0,5\n", {"Unnamed: 0.1": ["0"], "Unnamed: 0": ["5"]}),
        (
            "a,b\n" + "".join(f"{n},x,7\n" for n in "12345"),
            {"Unnamed: 0": list("12345"), "a": ["x"] * 5, "b": ["7"] * 5},
        ),
        ("Sales report\nn\tp;q\n1\ta|b\n3\tred\n", {"n": ["1", "3"], "p;q": ["a|b", "red"]}),
        ("k,2020 sales\na,1\nb,2\n", {"k": ["a", "b"], "2020 sales": ["1", "2"]}),
        ("sale price\n47\n88\n", {"sale price": ["47", "88"]}),
        ("yes\nno\nyes\n", {"x0": ["yes", "no", "yes"]}),
        ("a,\nb,\na,1\nb,2\n", {"x0": list("abab"), "x1": ["", "", "1", "2"]}),
        ("Report, 2024\n\np,q\na,b\nc,d\ne,f\n", {"p": list("ace"), "q": list("bdf")}),
        ('k town\na "New York"\nb Oslo\n', {"k": ["a", "b"], "town": ["New York", "Oslo"]}),
        ("My report\nage sex\n7 b\n9 c\n", {"age": ["7", "9"], "sex": ["b", "c"]}),
        ("p q\n" + "1 58,9\n" * 20, {"p": ["1"] * 20, "q": ["58,9"] * 20}),
        (
            "a,b\nx,1\ny,2\na longer label,\n",
            {"a": ["x", "y", "a longer label"], "b": ["1", "2", ""]},
        ),
        ("k,08:00,09:00\na,5,1\n", {"k": ["a"], "08:00": ["5"], "09:00": ["1"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b\n1,2\n", {"a": ["1"], "b": ["2"]}),
        ("1,2\n", {"x0": ["1"], "x1": ["2"]}),
    ],
)
def test_files_that_resemble_other_dialects(read, content, expected):
    assert cells(read(content)) == expected


@pytest.mark.parametrize("word", ["É", "ÉTÉ", "25°C", "½", "€", "it’s", "Уфа", "北京", "😀"])
def test_short_text_is_read_in_every_encoding_that_can_hold_it(read, word):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"):
        if word.encode(encoding, "ignore"):
            table = read(f"{word},count\n{word}s,1\n".encode(encoding))
            assert cells(table) == {word: [word + "s"], "count": ["1"]}
            assert bool(table.notices) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_padding_with_nuls_is_no_sign_of_wide_characters(read, encoding):
    assert cells(read(CLEAN.replace(",", "\0\0\0,").encode(encoding))) == CELLS


@pytest.mark.parametrize("age", ["30", "young"])
@pytest.mark.parametrize("imported", [True, False])
def test_a_surveys_further_header_rows_are_skipped(read, age, imported):
    extra = ["How old are you?,Would you come again?,What did you think of the food?"]
    extra += [",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(3))] * imported
    table = read("\n".join(["Q1,Q2,Q3", *extra, *[f"{age},Yes,Good", f"{age},No,Poor"] * 6]))
    assert (table.names, table.text("Q2")) == (("Q1", "Q2", "Q3"), ["Yes", "No"] * 6)
    assert len(table.notices) == 1
    assert f"skipped line 2{', 3' * imported}," in table.notices[0]


@pytest.mark.parametrize("first", ["a,<0.6,<0.1", "a,refused,refused", "a rare kind,unknown,"])
def test_an_odd_first_row_is_data(read, first):
    assert len(read(f"k,p,q\n{first}\n" + "a,1,2\nb,3,4\n" * 6)) == 13


def test_a_file_without_a_header_keeps_its_first_row(read):
    table = read(BODY)
    assert list(cells(table).items()) == list(zip(("x0", "x1", "x2"), CELLS.values(), strict=True))
    assert "--header" in table.notices[0]


def test_flags_override_detection(read):
    assert read(BODY, header=True).names == ("Málaga", "3", "12.5")
    assert read(CLEAN, header=False).text("x1") == ["rooms", "3", "2", "4"]
    assert cells(read('p,q,r\n1,"2,3\n' + CLEAN, header_line=3)) == CELLS
    assert cells(read(CLEAN.replace(",", "~"), separator="~")) == CELLS
    assert read("a,b\n1,2\n", separator="tab").names == ("a,b",)
    assert read("город,n\nУфа,1\n".encode("cp1251"), encoding="cp1251").text("город") == ["Уфа"]


def test_lines_are_counted_as_an_editor_counts_them(read):
    table = read('sep=;\nTitle\n\na;b\n"two\nlines";1\n\nx;2\n')
    assert table.text("a") == ["two\nlines", "x"]
    assert [table.where(0), table.take([1]).where(0)] == ["t.csv, line 5", "t.csv, line 8"]
    assert table.description == {
        "format": "text",
        "encoding": "utf-8",
        "separator": "semicolon",
        "header": "line 4",
    }


def test_a_short_row_is_kept_and_reported(read):
    table = read(CLEAN + "Rome,1")
    assert table.text("price") == ["12.5", "7.25", "30", ""]
    assert "line 5: too few cells" in table.notices[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        (CLEAN + "Rome,1,2,5\n", "line 5 has 4 cells where 3"),
        ("a,b\n1,5,2\n2,5,3\n", "line 2 has 3 cells where 2"),
        ("a b c\n1 2 3\n4 6\n7 8 9\n", "line 3 has 2 cells where 3"),
        (CLEAN.replace("Oslo,2", '"Oslo,2'), "line 3: a quoted cell is not closed"),
        ("a,b,a\n1,2,3\n", "2 columns called 'a'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged or cut short"),
        (bytes(range(256)) * 4, "not a text file"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "save it as xlsx"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        (
            "% Iris\n\n@RELATION iris\n@attribute a numeric\n@attribute b {x,y}\n@data\n1,x\n",
            "ARFF",
        ),
        ("<!DOCTYPE html>\n<html><body>Not found, sorry</body></html>\n", "HTML"),
        ("1 1:0.5 3:2\n-1 2:7\n", "LIBSVM"),
    ],
)
def test_bad_files_get_one_line(read, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content)
    assert str(caught.value).startswith("t.csv")
    assert str(caught.value).isprintable()


def test_bytes_that_do_not_fit_the_encoding_are_refused_with_their_line(read):
    with pytest.raises(InputError, match="not utf-8 text near line 5"):
        read(CLEAN.encode() + b"K\xf6ln,1,2\n", encoding="utf-8")


def test_a_model_file_is_not_taken_for_a_table(tmp_path):
    write_model(tmp_path / "m.p2", {"notes": "text " * 2000}, {"weights": np.arange(9.0)})
    with pytest.raises(InputError, match=r"m\.p2 is a model file"):
        read_table(tmp_path / "m.p2")


def test_bad_paths_are_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    "option",
    [
        {"separator": "::"},
        {"encoding": "klingon"},
        {"encoding": "base64"},
        {"decimal": ";"},
        {"date_order": "ydm"},
        {"header_line": 0},
    ],
)
def test_bad_options_name_their_flag(option):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        ReadOptions(**option)
