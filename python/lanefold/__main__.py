"""Starts the `lanefold` program, which a wheel keeps beside its library."""

import os
import signal
import sys


def main() -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec would keep that
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "lanefold"), ["lanefold", *sys.argv[1:]])


if __name__ == "__main__":
    main()
