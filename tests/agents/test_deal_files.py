import os

import numpy as np
import pytest

from helpers import EAGLE_WING, needs_posix
from solitaire_agents.evaluation import deal_file, deal_list
from solitaire_env.core.cards import card_names
from solitaire_env.core.registry import find_ruleset

RULESET = find_ruleset(EAGLE_WING)
PACK = card_names(RULESET.numbered_decks([5])[0])
ERROR_CELLS = ["#NV", "#N/A", "#DIV/0!", "#NAME?", "#¡VALOR!", "#ЗНАЧ!", "#GETTING_DATA", "#####", '"#NV";;', "7,#NV"]
ERROR_CELLS += ["#VALEUR !", "#N/A N/A", "#Num!", "#Error"]


def read(tmp_path, content):
    (tmp_path / "deals").write_bytes(content if isinstance(content, bytes) else content.encode())
    return deal_list.choose_deals(RULESET, tmp_path / "deals").decks(RULESET).tolist()


@pytest.mark.parametrize(
    "text",
    [
        f"3\n{' '.join(PACK)}\n18446744073709551615\n",
        f"\ufeff3 \r\n\r\n{' '.join(PACK).lower()}\r\n18446744073709551615",
        f"Deal,,\r\n3,,,\r\n{','.join(PACK)}\r\n,,,\r\n18446744073709551615,,,\r\n",
        f'My favourite deals\n"3"\n"{", ".join(PACK)}"\n"18446744073709551615"\n',
        f"# run 7\n3;;\r{';'.join(PACK)}  # a hard one\r\t18446744073709551615\t\r",
        f",deal\n0,3\n1,{' '.join(PACK)}\n2,18446744073709551615\n",
        f'"","x"\n"1",3\n#a note\n{"#" * 40}\n"2","{",".join(PACK)}"\n"3",18446744073709551615 #LAST\n',
        f'deal,notes\n3,"hard, #1; see\nbelow"\n"{",".join(PACK)}",#N/A\n\n18446744073709551615,\n',
        f"My deals\r\nNote 1;Deal;won\r\na, b;3;1\r\n7;{' '.join(PACK)};0\r\n;;\r\n;18446744073709551615;\r\n",
        f"\tdeal\tnotes\n0\t3\t\n1\t{' '.join(PACK)}\t9\n2\t18446744073709551615\tlast\n",
    ],
    ids=["clean", "Notepad", "spreadsheet", "quoted", "comments", "pandas", "R", "notes", "notes first", "tabs"],
)
@pytest.mark.filterwarnings("ignore:.*taken for a title")
def test_files_as_people_save_them_give_the_same_deals(tmp_path, text):
    assert read(tmp_path, text) == RULESET.numbered_decks([3, 5, 2**64 - 1]).tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n# nothing\n", "has no deals"),
        ("1\nseven\n", "line 2: 'seven' is neither one deal number nor a whole pack"),
        *((f"13\n{cell}\n14\n", "line 2: .* a spreadsheet's error") for cell in ERROR_CELLS),
        ("#REF!\n1\n", "line 1: '#REF!' looks like a spreadsheet's error"),
        ("0,13\n1,14\n", "line 1: .*if the first cell is a row number"),
        ("notes,deal\nhard,1,2\n", "line 2: the row has 3 cells, but the header has 2"),
        ('deal,notes\n1,"hard\n2,easy\n', "line 3: its quotes do not match"),
        ("deal,notes\n1,\n#NV,hard\n", "line 3: .* a spreadsheet's error"),
        ("13\ndeal\n14\n", "line 2: 'deal' is neither"),
        (f"{' '.join(PACK)}\ndeal\n14\n", "line 2: 'deal' is neither"),
        ("notes,deal\nhard,13\nnotes,deal\neasy,14\n", "line 3: 'deal' is neither"),
        ("My deals\ndeal\nseven\n14\n", "line 3: 'seven' is neither"),
        ("1\n#2\n", "line 2: '#2' is neither"),
        (" ".join(PACK[1:]), f"line 1: .*missing: {PACK[0]}"),
        ("AC KD\n1\n", "line 1: 'AC KD' is neither"),
        ("1\n\n1,234\n", "line 3: '1,234' is not one deal number"),
        ("1.84467E+19\n", "line 1: .*spreadsheet"),
        ("13.000\n", "line 1: .*plain digits"),
        ("9007199254740993.0\n", "line 1: .*plain digits"),
        ("-1\n", "line 1: '-1' is not one deal number"),
        (f"{2**64}\n", "line 1: a deal number must be"),
        ("1\n2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.filterwarnings("ignore:.*taken for a title")
def test_a_column_with_a_gap_as_pandas_writes_it_and_pysols_names_are_read(tmp_path):
    for text in ('deal\n13.0\n""\n7.0\n', ",deal\n0,13.0\n1,\n2,7.0\n"):
        assert read(tmp_path, text) == RULESET.numbered_decks([13, 7]).tolist()
    assert [card_names(np.array(deck))[:2] for deck in read(tmp_path, "pysol:1\nPySol:#ms1\n")] == [["2D", "9H"]] * 2


def test_the_line_that_is_taken_for_a_title_is_named(tmp_path):
    with pytest.warns(UserWarning, match="line 2: 'Hard ones' was taken for a title"):
        assert len(read(tmp_path, "\nHard ones\n13\n")) == 1


@pytest.mark.parametrize("table", ["deal\n13\n7\n", ",deal\n0,13\n1,7\n", "notes,deal\ndeal,13\neasy,7\n"])
@pytest.mark.parametrize(
    "above",
    [
        "",
        "sep=,\n",
        '\ufeff"sep=,"\r\n',
        "My deals\n",
        "Deals\n",
        "Deals, March\n",
        "sep=,\n2024 results,,\nExported on,2024-03-01\n,,\n\n",
    ],
)
@pytest.mark.filterwarnings("error")
def test_titles_and_excels_sep_line_above_the_header_change_nothing(tmp_path, above, table):
    assert read(tmp_path, above + table) == RULESET.numbered_decks([13, 7]).tolist()


@pytest.mark.parametrize("text", ["sep=;\n13\n7\n", "sep=|\nnotes|deal\na, b|13\n|7\n", "sep=|\n|deal\n0|13\n1|7\n"])
@pytest.mark.filterwarnings("error")
def test_excels_sep_line_names_the_separator(tmp_path, text):
    assert read(tmp_path, text) == RULESET.numbered_decks([13, 7]).tolist()


@needs_posix
def test_deals_can_come_through_a_pipe():
    ours, theirs = os.pipe()
    os.write(theirs, b"1\n2\n"), os.close(theirs)
    assert deal_list.choose_deals(RULESET, f"/dev/fd/{ours}").items == [1, 2]


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(deal_file, "MAX_LISTED_DEALS", 2)
    with pytest.raises(ValueError, match="more than the limit of 2 deals"):
        read(tmp_path, "unreadable 1\n2\n3\n4\n")
