"""Where a table ends, in files that hold more than the table."""

import pytest

HEADER = "period,sales,cost\n"
MONTHS = "".join(f"2024-{n:02},{10 + n}.5,{n}\n" for n in range(1, 13))
YEARS = "".join(f"{year},{year - 1800},70\n" for year in range(2020, 2024))


@pytest.mark.parametrize(
    "between",
    [
        "\nAnnual totals\n" + HEADER,
        ",,\nAnnual,,\n" + HEADER,
        "\nTable 2: by year\n(in thousands)\n\n" + HEADER,
        "Annual totals\n" + HEADER,
        "\nAnnual\nyear,revenue,outlay\n",
        "\nyear,revenue,outlay\n",
        "\nSales, by year\nyear,revenue,outlay\n",
        "\nAnnual\nyear,revenue,outlay,staff\n",
    ],
)
def test_a_second_table_is_left_out_and_can_be_asked_for(read, between):
    text = HEADER + MONTHS + between + YEARS
    table, line = read(text), 13 + between.count("\n")
    assert table.text("cost") == [str(n) for n in range(1, 13)]
    assert any(f"--header-line {line} reads that one" in notice for notice in table.notices)
    second = read(text, header_line=line)
    assert second.text(second.names[0]) == ["2020", "2021", "2022", "2023"]


@pytest.mark.parametrize("between", [HEADER, "\n" + HEADER, "\nSales, page 2\n" + HEADER, "\n"])
def test_pages_and_joined_files_are_one_table(read, between):
    assert len(read("Sales, page 1\n" + HEADER + MONTHS + between + MONTHS)) == 24


def test_a_stray_word_after_a_blank_line_ends_nothing(read):
    assert len(read("k,v\na,1\nb,2\nc,3\n\nd,4\ne,unknown\nf,6\ng,7\nh,8\n")) == 8


@pytest.mark.parametrize(
    "ending",
    [
        "____________\n© 2024 Statistics Office\n",
        "______,______,______\nCopyright 2024 Acme,,\n",
        "=====\nSource: Acme, Inc.\nAll rights reserved\n",
        "\nNotes\n1) Provisional, and subject to revision\n",
        "(12 rows)\n",
    ],
)
def test_rules_and_closing_notes_are_skipped_with_a_notice(read, ending):
    table = read(HEADER + MONTHS + ending)
    assert len(table) == 12
    assert table.notices
    assert all("skipped" in notice for notice in table.notices)


@pytest.mark.parametrize("row", ["-,$,-", "-,$,$", ",%,", "-,kg,EUR", "------,-----,----"])
def test_a_row_of_units_or_a_rule_below_the_header_is_skipped(read, row):
    table = read(HEADER + row + "\n" + MONTHS)
    assert len(table) == 12
    assert ["line 2" in notice for notice in table.notices] == [True]


def test_a_copyright_line_ends_a_table_set_apart_by_spaces(read):
    text = (HEADER + MONTHS).replace(",", " ") + "________\nCopyright 2024 The Big Firm\n"
    assert len(read(text)) == 12


def test_a_row_of_missing_values_is_no_rule(read):
    assert len(read("a,b,c,d\n1,2,3,4\n-,-,-,-\n5,6,7,8\n")) == 3
