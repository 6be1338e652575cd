"""`python -m benchmarks cpu-use crawl ...` is `lexicon crawl ...`, and then says where its CPU time went."""

import atexit
import multiprocessing
import resource
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil

from lexicon_pipelines import cli

DAGSTER = "the Dagster run"
WORK_OF_THREADS = {
    "MainThread": "start-up",
    "lexicon-engine": "the event loop",
    "lexicon-read": "the database",
    "lexicon-write": "the database",
    "lexicon-work": "sitemaps and Parquet",
}


def sample(seconds_by_thread):
    """Record the threads' CPU time while they live, since the system keeps no figure for a thread that has ended."""
    process = psutil.Process()
    while True:
        names = {thread.native_id: thread.name for thread in threading.enumerate()}
        for thread in process.threads():
            if work := WORK_OF_THREADS.get(names.get(thread.id, "").partition("_")[0]):
                seconds_by_thread[work, thread.id] = thread.user_time + thread.system_time
        for child in multiprocessing.active_children():
            with suppress(psutil.Error):
                seconds_by_thread[DAGSTER, child.pid] = sum(psutil.Process(child.pid).cpu_times()[:2])
        time.sleep(0.1)


def report(seconds_by_thread):
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = Counter({"extraction processes": children.ru_utime + children.ru_stime})
    for (work, _), used in seconds_by_thread.copy().items():
        seconds[work] += used
    seconds["extraction processes"] -= seconds[DAGSTER]
    print("CPU:", ", ".join(f"{work} {used:.1f} s" for work, used in seconds.most_common()), file=sys.stderr)


def main(*arguments):
    sys.argv[:] = ["lexicon", *arguments]
    samples = {}
    threading.Thread(target=sample, args=(samples,), daemon=True).start()
    atexit.register(report, samples)
    cli.main()
