import gzip

import pytest

AWKWARD = """\
Sales report;;;;
id;price;sold;day;town
1;1.250,50 €;yes;31.01.2024;Köln
2;749,50 €;no;01.02.2024;Bonn
3;n/a;yes;02.02.2024;Bonn
""".encode("cp1252")


def columns(result):
    return {column["name"]: column for column in result.json["columns"]}


def test_the_penguins_are_described(cli, examples):
    result = cli("inspect", examples / "penguins.csv")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert {"rows 344", "separator comma"} <= set(lines)
    assert "body_mass_g number 2 2700 to 6300, mean 4201.75" in lines
    assert "sex category 11 2 levels: 'male', 'female'" in lines
    assert (result.status, result.err) == (0, "")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_awkward_file_is_described_from_standard_input(cli, pack):
    result = cli("inspect", "-", "--json", stdin=pack(AWKWARD))
    found = columns(result)
    assert result.json["read_as"]["separator"] == "semicolon"
    assert [found["price"][key] for key in ("missing", "min", "mean")] == [1, 749.5, 1000]
    assert found["price"]["written"]["decimal"] == ","
    assert (found["sold"]["true"], found["sold"]["false"]) == (2, 1)
    assert (found["day"]["min"], found["day"]["max"]) == ("2024-01-31", "2024-02-02")
    assert found["town"]["commonest"] == ["Bonn", "Köln"]
    assert "note: standard input is not UTF-8" in result.err


def test_flags_override_detection(cli):
    data = "01/02/2024!1,250!да\n03/02/2024!2,500!иное\n".encode("cp1251")
    flags = "--no-header --separator ! --encoding cp1251 --decimal , --date-order mdy --json"
    day, number, word = cli("inspect", "-", *flags.split(), stdin=data).json["columns"]
    assert (day["max"], number["max"], word["commonest"]) == ("2024-03-02", 2.5, ["да", "иное"])


def test_times_of_day_are_shown_as_times(cli):
    (column,) = cli("inspect", "-", "--json", stdin=b"at\n6:30 PM\n08:15\n").json["columns"]
    assert [column[key] for key in ("type", "min", "max")] == ["time", "08:15:00", "18:30:00"]


def test_an_identifier_is_marked(cli):
    data = "id,x\n" + "".join(f"{row + 1},{row % 7}\n" for row in range(100))
    assert "left out: row identifier" in cli("inspect", "-", stdin=data.encode()).out


def test_a_header_alone_is_described(cli):
    result = cli("inspect", "-", "--json", stdin=b"a,b\n")
    assert (result.json["rows"], list(columns(result))) == (0, ["a", "b"])


def test_names_and_levels_cannot_control_the_terminal(cli):
    result = cli(
        "inspect", "-", stdin=b"[/bold],\x1b[2Jx\n1,\x1b[31mred\n2,blue\n" + b"3,blue\n" * 50
    )
    assert "[/bold]" in result.out
    assert "\\x1b[2Jx" in result.out
    assert "\x1b" not in result.out + result.err


def test_a_missing_file_is_named(cli, tmp_path):
    assert "absent.csv does not exist" in cli("inspect", tmp_path / "absent.csv").error
