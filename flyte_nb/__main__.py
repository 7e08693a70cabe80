"""``python -m flyte_nb``."""

import sys

from flyte_nb.terminal.main import main

if __name__ == "__main__":
    sys.exit(main())
