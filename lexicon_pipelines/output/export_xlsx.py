"""Writes an export as an Excel workbook, in which text stays text."""

import logging
import math
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path
from typing import BinaryIO

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from lexicon_pipelines.base.errors import ConfigError, OutputError
from lexicon_pipelines.output.export import Record
from lexicon_pipelines.output.export_selection import ExportSelection

log = logging.getLogger(__name__)

MAX_ROWS = 1_048_576  # with the header
MAX_COLUMNS = 16_384
MAX_CELL_UNITS = 32_767  # of UTF-16
_CUT_MARK = "… [cut]"
_FIRST_DAY = date(1900, 3, 1).toordinal()  # Excel has no year before 1900, and takes that one for a leap year
_SHOWN_WITH_EXPONENT = 10**11
_MAX_WIDTH = 60
_NOT_IN_XML = r"\x00-\x08\x0b-\x1f\ufffe\uffff"
_TO_ESCAPE = re.compile(rf"[{_NOT_IN_XML}]|_(?=x[0-9a-fA-F]{{4}}[_{_NOT_IN_XML}])")


def write_xlsx(selection: ExportSelection, title: str, stream: BinaryIO) -> None:
    """Write one sheet. The stream gets nothing until the workbook is complete, and need not be seekable."""
    _check_rows(selection.count())
    selection.spread_fields()
    if len(selection.columns) > MAX_COLUMNS:
        raise ConfigError(
            f"{len(selection.columns):,} columns do not fit in an Excel sheet, which holds {MAX_COLUMNS:,}; "
            "choose some with --columns, or use --format jsonl"
        )
    with tempfile.TemporaryDirectory(prefix="lexicon-export-") as folder:
        file = Path(folder, "export.xlsx")
        try:
            cut = _build(file, title, selection.columns, selection.records(numbers=True, lists=True))
        except (OSError, FileCreateError) as error:
            raise OutputError(
                f"cannot build the workbook in {file.parent.parent}: {error}; TMPDIR can name another folder"
            ) from error
        with file.open("rb") as built:
            shutil.copyfileobj(built, stream)
    if cut:
        log.warning(
            "cells were cut to Excel's limit of %s characters, and end in %r: %s; --format jsonl keeps them whole",
            f"{MAX_CELL_UNITS:,}",
            _CUT_MARK,
            ", ".join(f"{count:,} in {column}" for column, count in cut.items()),
        )


def _check_rows(count: int) -> None:
    if count >= MAX_ROWS:
        raise ConfigError(
            f"{count:,} rows do not fit in an Excel sheet, which holds {MAX_ROWS - 1:,} below its header; "
            "use --format csv or jsonl, or export fewer with a KEY or --status"
        )


def _build(file: Path, title: str, columns: Sequence[str], rows: Iterable[Record]) -> Counter[str]:
    """Return the number of cut cells in each column."""
    book = Workbook(file, {"constant_memory": True, "tmpdir": file.parent, "use_zip64": True})
    sheet = book.add_worksheet(title, _Worksheet)
    cells = _Cells(book, sheet, columns)
    with closing(sheet.row_data_fh):  # which the library leaves open after a failure
        last = 0
        for last, row in enumerate(rows, 1):
            _check_rows(last)  # a running crawl may have added some
            cells.write_row(last, row.values())
        for column, width in enumerate(cells.widths):
            sheet.set_column(column, column, min(width + 2, _MAX_WIDTH))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, last, len(columns) - 1)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})  # or Excel offers to spoil each SKU
        book.close()
    return cells.cut


class _Worksheet(Worksheet):  # type: ignore[misc]
    @staticmethod
    def _escape_control_characters(content: object) -> str:
        """Escape in one pass. The library's two miss look-alikes that overlap, as in `_x0041_x0042_`."""
        return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(content))


class _Cells:
    """Writes the header, and then each value by its type. The library's `write` would guess at formulas and links."""

    def __init__(self, book: Workbook, sheet: Worksheet, columns: Sequence[str]) -> None:
        self._sheet, self._columns = sheet, columns
        self._text = book.add_format({"quote_prefix": True})  # it stays text when the cell is edited, too
        self._time = book.add_format({"num_format": 'yyyy-mm-dd hh:mm:ss "UTC"'})
        self._day = book.add_format({"num_format": "yyyy-mm-dd"})
        self._all_digits = book.add_format({"num_format": "0"})
        self.cut: Counter[str] = Counter()
        self.widths = [len(name) + 2 for name in columns]  # with the filter's button
        bold = book.add_format({"bold": True})
        for column, name in enumerate(columns):
            sheet.write_string(0, column, self._fitted(name, "the header"), bold)

    def write_row(self, row: int, values: Iterable[object]) -> None:
        for column, value in enumerate(values):
            if value is not None and (width := self._write(row, column, value)) > self.widths[column]:
                self.widths[column] = width

    def _write(self, row: int, column: int, value: object) -> int:
        """Return about how many characters the cell shows."""
        match value:
            case str():
                if value:
                    self._sheet.write_string(row, column, self._fitted(value, self._columns[column]), self._text)
                return len(value)
            case bool():
                self._sheet.write_boolean(row, column, value)
                return len("FALSE")
            case int() if abs(value) >= _SHOWN_WITH_EXPONENT:
                self._sheet.write_number(row, column, value, self._all_digits)
                return len(str(value))
            case int() | float() if math.isfinite(value):
                self._sheet.write_number(row, column, value)
                return len(f"{value:.11g}")
            case date() if value.toordinal() < _FIRST_DAY:
                return self._write(row, column, value.isoformat())
            case datetime():
                # Excel counts milliseconds, and would round the last moment of 9999 to a day that it does not have.
                moment = value.astimezone(UTC).replace(tzinfo=None, microsecond=value.microsecond // 1000 * 1000)
                self._sheet.write_datetime(row, column, moment, self._time)
                return len("2000-01-01 00:00:00 UTC")
            case date():
                self._sheet.write_datetime(row, column, value, self._day)
                return len("2000-01-01")
            case list():
                return self._write(row, column, "; ".join(map(str, value)))
            case _:
                return self._write(row, column, str(value))

    def _fitted(self, text: str, place: str) -> str:
        if len(text) <= MAX_CELL_UNITS // 2:
            return text
        units = text[: MAX_CELL_UNITS + 1].encode("utf-16-le")
        if len(units) <= 2 * MAX_CELL_UNITS:
            return text
        self.cut[place] += 1
        # Half of a surrogate pair is dropped.
        return units[: 2 * (MAX_CELL_UNITS - len(_CUT_MARK))].decode("utf-16-le", errors="ignore") + _CUT_MARK
