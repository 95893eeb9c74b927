"""The `gradfold` command, with Python's readers for Parquet, Feather and .xlsx files."""

import os
import signal
import sys

from gradfold import _core
from gradfold._files import read_arrow_files
from gradfold._workbooks import read_sheet


def main() -> None:
    """Run the command on `sys.argv`, and exit with its status."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
    arguments = [os.fsencode(word) for word in sys.argv[1:]]
    sys.exit(_core.run_command(arguments, read_arrow_files, read_sheet))


if __name__ == "__main__":
    main()
