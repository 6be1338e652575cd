"""Rewrites a table as a grid without spans, which is all that Markdown has, or as the blocks that it only lays out."""

from typing import NamedTuple

from turbohtml import Element, Text

from lexicon_pipelines.extract.elements import HEADINGS, attribute, short_text

_NOT_IN_A_GRID = ", ".join(("table", "pre", *HEADINGS))
_MAX_SHORT_CELL = 300  # characters
_MAX_DATA_CELL = 1000
_MAX_SPAN = 65534  # as in a browser
_MAX_PLACES_PER_CELL = 8


class _Cell(NamedTuple):
    element: Element
    start: int
    end: int
    first_row: int
    last_row: int


def simplify_tables(root: Element) -> None:
    for table in list(root.iter_elements("table")):
        if table.attr("role") in ("presentation", "none") or table.select_one(_NOT_IN_A_GRID) or not _make_grid(table):
            table.tag = "div"
    flatten_cells([part for part in table_parts(root) if not _is_in_a_grid(part)])


def table_parts(root: Element) -> list[Element]:
    return list(root.iter_elements(("caption", "thead", "tbody", "tfoot", "tr", "th", "td")))


def flatten_cells(parts: list[Element]) -> None:
    """Make a line of each row, in which only a long cell stands apart."""
    for part in parts:
        if part.tag in ("td", "th") and short_text(part, _MAX_SHORT_CELL) is not None:
            part.tag = "span"
            part.insert_after(Text(" "))
        else:
            part.tag = "div"


def _is_in_a_grid(part: Element) -> bool:
    return part.closest("table") is not None  # a grid holds no other table


def _make_grid(table: Element) -> bool:
    """Give each row a cell for each column. Return False, and change nothing, if the table holds no data."""
    rows = [(row, cells) for row in table.iter_elements("tr") if (cells := list(row.iter_elements(("td", "th"))))]
    if not rows or next(table.stripped_strings, None) is None:
        return False
    first_row, first_cells = rows[0]
    if table.select_one("th, thead") is None:
        is_a_line = len(rows) == 1 or all(len(cells) == 1 for _, cells in rows)
        if is_a_line or any(len(cell.text.strip()) > _MAX_DATA_CELL for _, cells in rows for cell in cells):
            return False
    is_header = first_row.matches("thead > tr") or all(map(_is_a_label, first_cells))
    is_even = len({len(cells) for _, cells in rows}) == 1 and table.select_one("[colspan], [rowspan]") is None
    if not is_even and not _fill_spans(rows, has_header=is_header):
        return False
    for cell in list(first_row.iter_elements(("td", "th"))):
        cell.tag = "th" if is_header else "td"
    return True


def _is_a_label(cell: Element) -> bool:
    bold = cell.select_one("b, strong")
    return cell.tag == "th" or cell.text.strip() == (bold.text.strip() if bold else "")


def _fill_spans(rows: list[tuple[Element, list[Element]]], *, has_header: bool) -> bool:
    """Repeat a cell in the rows that it spans, and a header in its columns. Return False if that is mostly filling."""
    budget = _MAX_PLACES_PER_CELL * sum(len(cells) for _, cells in rows)
    grid = _place(rows, budget)
    # Only a column in which a cell begins is real: `colspan="100"` means the whole width.
    columns = sorted({cell.start for placed in grid for cell in placed})
    if len(grid) < len(rows) or len(columns) * len(rows) > budget:
        return False
    repeated: dict[Element, str] = {}
    for number, ((row, _), placed) in enumerate(zip(rows, grid, strict=True)):
        starts, cell = {each.start: each for each in placed}, None
        for column in columns:
            cell = starts.get(column, cell)
            if cell and cell.start == column and cell.first_row == number:
                cell.element.attrs.pop("colspan", None)
                cell.element.attrs.pop("rowspan", None)
                row.append(cell.element)
                continue
            text = ""
            if cell and (cell.start == column or (has_header and number == 0 and column < cell.end)):
                if cell.element not in repeated:
                    is_short = short_text(cell.element, _MAX_SHORT_CELL)
                    repeated[cell.element] = " ".join(cell.element.to_text().split()) if is_short else ""
                text = repeated[cell.element]
            row.append(Element("td", children=[Text(text)]))
    return True


def _place(rows: list[tuple[Element, list[Element]]], budget: int) -> list[list[_Cell]]:
    """Return the cells that reach into each row, for as many rows as the budget lasts."""
    grid: list[list[_Cell]] = []
    for number, (row, cells) in enumerate(rows):
        is_same_group = number > 0 and rows[number - 1][0].parent == row.parent
        placed = [cell for cell in grid[-1] if cell.last_row >= number] if is_same_group else []
        taken, column = {cell.start: cell.end for cell in placed}, 0
        for element in cells:
            while column in taken:
                column = taken[column]
            end = column + (_span(element, "colspan") or 1)
            placed.append(_Cell(element, column, end, number, number + (_span(element, "rowspan") or _MAX_SPAN) - 1))
            column = end
        if (budget := budget - len(placed)) < 0:
            break
        grid.append(placed)
    return grid


def _span(cell: Element, name: str) -> int:
    value = attribute(cell, name).strip()
    return min(int(value[:6]), _MAX_SPAN) if value.isdecimal() else 1
