"""Reads the cells of an xlsx file as text.

`load_workbook` gives either formulas or their values, and hyperlinks only with every cell of every range in memory.
So this uses the parsers below it, which stream.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import product
from typing import Any
from zipfile import ZipFile

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.limits import MAX_LIST_BYTES, MAX_LIST_CELLS, MEGABYTE
from lexicon_pipelines.base.urls import HTTP_PREFIXES

_SAVE_AGAIN = "save it as .xlsx or CSV"


@dataclass(frozen=True)
class Sheet:
    name: str
    is_hidden: bool
    rows: dict[int, list[str]]  # by number, from 1; empty ones are left out
    links: dict[tuple[int, int], str]  # by the row's number and the cell's index


def read_sheets(content: bytes, source: str) -> list[Sheet]:
    try:
        with ZipFile(BytesIO(content)) as archive:
            if not any(name.endswith("workbook.xml") for name in archive.namelist()):
                kinds = "a zip archive, or a format such as .ods, .numbers, .xlsb or .docx"
                raise ConfigError(f"{source} is not an .xlsx workbook but {kinds}; {_SAVE_AGAIN}")
            # zipfile unpacks no more of a part than its stated size.
            if sum(part.file_size for part in archive.infolist()) > MAX_LIST_BYTES:
                limit = f"the limit of {MAX_LIST_BYTES // MEGABYTE} MB"
                raise ConfigError(f"{source} unpacks to more than {limit}; save the column of addresses as CSV")
        with warnings.catch_warnings(action="ignore"):  # of what openpyxl could not save again
            return list(_Workbook(content, source).sheets())
    except ConfigError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a broken file
        raise ConfigError(
            f"{source} is a damaged workbook ({type(error).__name__}); open it, and {_SAVE_AGAIN}"
        ) from None


class _Workbook:
    def __init__(self, content: bytes, source: str) -> None:
        self._source = source
        self._cells = 0
        self._reader = ExcelReader(BytesIO(content), keep_links=False)
        self._reader.read_manifest()
        self._reader.read_strings()
        self._reader.read_workbook()

    def sheets(self) -> Iterator[Sheet]:
        for sheet, part in self._reader.parser.find_sheets():
            with self._reader.archive.open(part.target) as xml:
                parser = _CellParser(xml, self._reader.shared_strings, data_only=True)
                rows = {number: row for number, cells in parser.parse() if (row := self._row(cells))}
            yield Sheet(sheet.name, sheet.state != "visible", rows, self._links(parser, part.target))

    def _row(self, cells: list[dict[str, Any]]) -> list[str]:
        texts = {cell["column"]: str(cell["value"]) for cell in cells if cell["value"] is not None}
        width = max(texts, default=0)
        self._count(width)
        return [texts.get(column, "") for column in range(1, width + 1)]

    def _links(self, parser: WorkSheetParser, path: str) -> dict[tuple[int, int], str]:
        external = [link for link in parser.hyperlinks.hyperlink if link.id]
        related = get_dependents(self._reader.archive, get_rels_path(path)) if external else ()  # type: ignore[no-untyped-call]
        targets = {each.id: each.Target for each in related}
        links: dict[tuple[int, int], str] = {}
        for link in external:
            left, top, right, bottom = (edge or 1 for edge in range_boundaries(link.ref))
            self._count((bottom - top + 1) * (right - left + 1))
            links |= dict.fromkeys(product(range(top, bottom + 1), range(left - 1, right)), targets[link.id])
        return links

    def _count(self, cells: int) -> None:
        self._cells += max(cells, 0)
        if self._cells > MAX_LIST_CELLS:
            limit = f"the limit of {MAX_LIST_CELLS:,} cells"
            raise ConfigError(f"{self._source} has more than {limit}; save the column of addresses as CSV")


class _CellParser(WorkSheetParser):
    def parse_cell(self, element: Any) -> Any:
        """Keep a formula that has no stored value, and one whose value is only the label of a link."""
        cell: Any = super().parse_cell(element)
        if (formula := element.findtext(FORMULA_TAG)) is not None:
            is_link = formula.lstrip().upper().startswith("HYPERLINK(")
            is_label = is_link and not str(cell["value"]).startswith(HTTP_PREFIXES)
            if is_label or (cell["value"] is None and element.get("t") != "str"):
                cell["value"] = f"={formula}"
        return cell
