"""Where a worker's prints go. They are redirected by descriptor, so that those of C code follow too."""

import os
import tempfile
from pathlib import Path


def log_to(path: Path | None) -> None:
    """Send output to a file, or to a nameless one of this worker's own. What was printed so far goes along.

    That begins with whatever the libraries printed as the server imported them.
    """
    with path.open("a+b") if path else tempfile.TemporaryFile("a+b") as log:
        log.write(os.pread(1, os.fstat(1).st_size, 0))
        log.flush()
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
