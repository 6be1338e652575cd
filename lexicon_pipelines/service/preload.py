"""Loads what a run needs before its first request. The fork server imports this, so that no run has to."""

from lexicon_pipelines.base.process import gc_paused

with gc_paused():
    from lexicon_pipelines.definitions import defs

    defs.get_repository_def().load_all_definitions()
