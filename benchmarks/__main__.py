"""Measures Lexicon. Run nothing beside it.

python -m benchmarks                    all that need neither arguments nor Scrapy
python -m benchmarks NAME...            these
python -m benchmarks NAME ARGUMENT...   one, with its arguments
"""

import inspect
import pkgutil
import sys

# Each is imported only when it runs, since some need Chromium or Dagster.
SELF_CONTAINED = {
    "profile": "crawls:profile",
    "databases": "crawls:databases",
    "many-sites": "crawls:many_sites",
    "large-site": "crawls:large_site",
    "refresh": "crawls:refresh",
    "workers": "crawls:workers",
    "adaptive-refresh": "refresh:main",
    "stored-pages": "stored_pages:main",
    "duplicates": "duplicates:main",
    "export": "export:main",
    "report": "report:main",
    "audit": "audit:main",
    "service": "service:main",
}
BENCHMARKS = {
    "race": "race:one_site",
    "race-content": "race:content",
    "race-many-sites": "race:many_sites",
    "race-rate-limited": "race:rate_limited",
    **SELF_CONTAINED,
    "cpu-use": "cpu_use:main",
    "links": "links:main",
    "pruning": "pruning:main",
}


def run(name, *arguments):
    if name not in BENCHMARKS:
        sys.exit(f"{__doc__}\nNAME is one of {', '.join(BENCHMARKS)}")
    benchmark = pkgutil.resolve_name(f"benchmarks.{BENCHMARKS[name]}")
    signature = inspect.signature(benchmark)
    try:
        signature.bind(*arguments)
    except TypeError:
        parameters = signature.parameters.values()
        words = ((each.name if each.default is each.empty else f"[{each.name}]").upper() for each in parameters)
        sys.exit(" ".join(["usage: python -m benchmarks", name, *words]))
    benchmark(*arguments)


def main(words):
    if all(word in BENCHMARKS for word in words):
        for name in words or SELF_CONTAINED:
            run(name)
    else:
        run(*words)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    main(sys.argv[1:])
