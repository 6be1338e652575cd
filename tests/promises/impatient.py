"""`SECONDS ARGUMENT...` runs `lexicon`, which waits only that long for its database."""

import sys

from lexicon_pipelines import cli
from lexicon_pipelines.store import retrying

if __name__ == "__main__":
    retrying.RETRY_TIMEOUT = float(sys.argv.pop(1))
    cli.main()
