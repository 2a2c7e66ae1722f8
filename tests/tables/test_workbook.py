import tempfile
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.xml.constants import ARC_CONTENT_TYPES, SHARED_STRINGS, SHEET_MAIN_NS

from olid_hf import OlidError
from olid_hf.tables import limits, workbook
from olid_hf.tables.reading import read_rows, read_texts
from olid_hf.tables.workbook import _cells_by_row, _load_workbook, write_workbook

TABLE = [("id", "text"), (1, "a"), (2, "b")]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "posts.xlsx"


def save(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new) if "sheet1" in name else content)


def records(path, **options):
    return [fields for _, fields in read_rows(path, **options)]


@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [(), ("Comments",), (), *TABLE],
        [(None, None, *row) for row in [(), ("Export",), *TABLE]],
        [*TABLE[:2], (), (" ", None, ""), TABLE[2], ("",)],
    ],
)
def test_every_layout_gives_the_same_rows(path, rows):
    assert records(save(path, one=rows)) == [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]


def test_a_wrong_declared_size_loses_nothing(path):
    rewrite(save(path, one=TABLE), "<sheetViews>", '<dimension ref="A1"/><sheetViews>')
    assert list(read_texts(path)) == ["a", "b"]


def test_cells_are_read_as_they_show(path):
    book = openpyxl.Workbook()
    for value in ("text", 100, None, date(2026, 3, 4), "=)", "=A2&A2", "a_x000D_\nb", 7):
        book.active.append([value])
    book.active["A8"].number_format = "000"
    book.save(path)
    rewrite(path, "<f>A2&amp;A2</f><v />", "<f>A2&amp;A2</f><v>100100</v>")
    assert list(read_texts(path)) == ["100", "", "2026-03-04", "=)", "100100", "a\r\nb", "007"]


def test_the_sheet_is_named_and_can_be_chosen(path, caplog):
    save(path, cover=[("Exported today",)], March=TABLE, April=[("text",), ("c",)])
    assert list(read_texts(path)) == ["a", "b"]
    assert "Only the sheet 'March'" in caplog.text
    assert records(path, sheet="april") == [{"text": "c"}]
    with pytest.raises(OlidError, match=r"no sheet 'May'\. Its sheets are: 'cover', 'March'"):
        read_rows(path, sheet="May")


def test_skipped_rows_and_bad_rows_are_counted_as_the_sheet_does(path, caplog):
    save(path, one=[("a", "b", "c"), (), *TABLE, (3, "c", "a note")])
    assert [line for line, _ in read_rows(path, skip_rows=1, skip_bad_rows=True)] == [4, 5]
    assert "row 6: column C holds a value but has no name" in caplog.text


def test_a_row_past_the_end_of_a_sheet_is_not_dropped_in_silence(path, monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 2)
    with pytest.raises(OlidError, match="over 2 rows"):
        records(save(path, one=TABLE))


def test_a_broken_sheet_is_explained(path):
    rewrite(save(path, one=TABLE), "</sheetData>", "<")
    with pytest.raises(OlidError, match=r"not a whole \.xlsx"):
        records(path)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("HARMLESS_BYTES", "times its own size"), ("MOST_WORKBOOK_BYTES", "limit for a workbook")],
)
def test_a_workbook_that_unpacks_past_the_limit_is_refused(path, monkeypatch, limit, message):
    rewrite(save(path, one=TABLE), "<sheetData>", "<sheetData>" + " " * 2_000_000)
    monkeypatch.setattr(limits, limit, 1_000_000)
    with pytest.raises(OlidError, match=message):
        read_rows(path)


def test_values_are_written_exactly_and_never_as_formulas(path):
    kept = ["=1+1", "#N/A", "007", "a\r\n\x1b\0", "_x000D_", 0.1 + 0.2, 7, True, date(2026, 3, 4)]
    changed = [
        (2**60 + 1, "1152921504606846977"),
        (Decimal("1.10"), 1.1),
        (Decimal("12345678901234567890.5"), "12345678901234567890.5"),
        (datetime(2026, 3, 4, tzinfo=UTC), "2026-03-04T00:00:00+00:00"),
        (float("inf"), "inf"),
        ({"a": [1]}, '{"a": [1]}'),
    ]
    write_workbook([[{"=v": x} for x in kept + [x for x, _ in changed]]], ["=v"], path)
    assert records(path) == [{"=v": x} for x in kept + [x for _, x in changed]]
    assert "f" not in {cell.data_type for cell in openpyxl.load_workbook(path).active["A"]}


@pytest.mark.parametrize(
    ("texts", "message"), [(["a" * 32_768], "Row 2 .* 32,767"), ("abc", "at most 3 rows")], ids="ab"
)
def test_what_a_sheet_cannot_hold_is_refused(path, monkeypatch, texts, message):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 3)
    monkeypatch.setattr(tempfile, "tempdir", str(path.parent))
    with pytest.raises(OlidError, match=message):
        write_workbook([[{"text": text} for text in texts]], ["text"], path)
    assert not list(path.parent.iterdir())


def test_a_stream_loses_no_row_to_a_sheets_limits(path, monkeypatch, caplog):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 3)
    texts = ["a", "b" * 40_000, "c"]
    write_workbook([[{"text": text} for text in texts]], ["text"], path, is_stream=True)
    sheets = [[text for (text,) in sheet.values] for sheet in openpyxl.load_workbook(path)]
    assert sheets == [["text", "a", "b" * 32_767], ["text", "c"]]
    assert "that cell is cut" in caplog.text
    assert "the rest are in another" in caplog.text


def test_rows_wait_nowhere_but_beside_the_workbook(path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(path.parent / "absent"))
    write_workbook([[{"text": "a"}]], ["text"], path)
    assert list(path.parent.iterdir()) == [path]


def with_cells(path, cells):
    """A workbook whose one column holds these cells, each given as its type and its XML."""
    save(path, one=[("text",)])
    rows = (f'<row><c t="{kind}">{xml}</c></row>' for kind, xml in cells)
    rewrite(path, "</sheetData>", "".join(rows) + "</sheetData>")
    return path


def test_a_post_that_excel_took_for_a_formula_is_read_as_it_was_typed(path):
    formulas = [
        ("-what a fool", "#NAME?"),
        ("+1 fool", "#VALUE!"),
        ("you fool", "#NAME?"),
        ("VLOOKUP(A1,B:C,2)", "#N/A"),
    ]
    rows = read_rows(with_cells(path, [("e", f"<f>{f}</f><v>{v}</v>") for f, v in formulas]))
    assert [rows.text(row, "text") for row in rows] == [
        "-what a fool",
        "+1 fool",
        "=you fool",
        None,
    ]


def test_every_escape_is_decoded_once(path):
    spellings = ["_xD83E__xdd21_ f_x00F6_ol", "_x005F_x0041_", "x005F_ _xD83E_"]
    expected = ["🤡 föol", "_x0041_", "x005F_ \ud83e"]
    with_cells(path, [("inlineStr", f"<is><t>{text}</t></is>") for text in spellings])
    assert list(read_texts(path)) == expected

    # Excel itself keeps text in a table of shared strings.
    with_cells(path, [("s", f"<v>{index}</v>") for index in range(len(spellings))])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    items = "".join(f"<si><t>{text}</t></si>" for text in spellings)
    parts["xl/sharedStrings.xml"] = f'<sst xmlns="{SHEET_MAIN_NS}">{items}</sst>'
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    parts[ARC_CONTENT_TYPES] = parts[ARC_CONTENT_TYPES].replace(b"</Types>", listed.encode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    assert list(read_texts(path)) == expected


def test_cells_that_are_only_formatted_cost_nothing(path):
    rewrite(save(path, one=TABLE), "</row>", '<c r="XFD1" s="0"/></row>')
    with path.open("rb") as file:
        cells = list(_cells_by_row(_load_workbook(file).worksheets[0]))
    assert cells == [(number, dict(enumerate(row, 1))) for number, row in enumerate(TABLE, 1)]
    assert list(read_texts(path)) == ["a", "b"]


def test_a_sheet_with_no_header(path):
    save(path, one=[(), (None, "you fool"), (), (None, "text")])
    assert records(path, no_header=True) == [{"text": x} for x in ("you fool", None, "text")]
    save(path, one=[(1, None), (2, "b")])
    assert records(path, no_header=True) == [
        {"column_1": 1, "column_2": None},
        {"column_1": 2, "column_2": "b"},
    ]
