"""Reads what the metadata and content yardsticks print, and fails when a field or a type of page is below its floor."""

import re
import sys

# Accuracy, then precision. The precisions are trafilatura's on the same pages.
FLOORS = {"title": (0.86, 0.786), "author": (0.68, 0.749), "date": (0.88, 0.876)}
# The F1 of the main text, each 0.01 below trafilatura's.
TEXT_FLOORS = {
    "article": 0.93,
    "documentation": 0.92,
    "service": 0.74,
    "forum": 0.72,
    "product": 0.70,
    "collection": 0.60,
    "listing": 0.57,
}

table = sys.stdin.read()
print(table, end="")
rows = {words[0]: words for words in map(str.split, table.splitlines()) if words}
faults = [
    f"{field}: {measure} {value} is below {floor}"
    for field, floors in FLOORS.items()
    for measure, value, floor in zip(("accuracy", "precision"), rows[field][2:4], floors, strict=True)
    if float(value) < floor
]
scores = dict(re.findall(r"(\w+) ([\d.]+) \(\d+\)", table))
faults += [f"{kind}: F1 is below {floor}" for kind, floor in TEXT_FLOORS.items() if float(scores[kind]) < floor]
if "exception:" in rows:
    faults.append("extraction raised an exception")
sys.exit("\n".join(faults) or 0)
