"""Times import, load and first ids. Apart from `worker.py`, whose imports would help a library."""

import sys
import time

if __name__ == "__main__":
    # Plain arguments: importing `json` to read a job would be a gift to the libraries that use it.
    name, *pairs = sys.argv[1:]
    files = dict(zip(pairs[::2], pairs[1::2], strict=True))
    start = time.perf_counter()

    from libraries import LIBRARIES

    ids = LIBRARIES[name](files).line("The first line of a new process, naïve as ever: 你好 123.")
    seconds = time.perf_counter() - start

    import json

    from worker import checksums

    print(json.dumps({"start": (seconds * 1e3, checksums([ids]))}))
