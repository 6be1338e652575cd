"""An extractor that kills its process. It has a module of its own, so that the process starts quickly."""

import os


def crash_on_one_page(page):
    if page.url.endswith("/crashes"):
        os._exit(1)
    return {}
