"""`python -m benchmarks [NAME...]` measures what needs no other crawler. Run nothing beside it."""

import sys

from benchmarks import audit, crawls, duplicates, report, service, stored_pages

BENCHMARKS = {
    "profile": crawls.profile,
    "databases": crawls.databases,
    "many-sites": crawls.many_sites,
    "large-site": crawls.large_site,
    "refresh": crawls.refresh,
    "workers": crawls.workers,
    "stored-pages": stored_pages.main,
    "duplicates": duplicates.main,
    "report": report.main,
    "audit": audit.main,
    "service": service.main,
}

if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if name not in BENCHMARKS]:
        sys.exit(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    sys.stdout.reconfigure(line_buffering=True)
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
