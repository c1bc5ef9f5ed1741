"""Encodes chats in other processes, since chat templates run under Python's global lock.

`multiprocessing` would run the caller's script again in each process, and its processes outlive a
job that is killed. These only serve their standard input, and end when it closes.
"""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from tokenry import Tokenizer
from tokenry_tools._corpus.encoding import annotate_chats
from tokenry_tools._corpus.manifest import CorpusError
from tokenry_tools._corpus.options import JobOptions
from tokenry_tools._inputs.records import Chat

# Few enough that all processes end at about the same time, and that Ctrl-C is answered soon.
_CHATS_AT_ONCE = 32
_START = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[1:]
from {__name__} import serve
serve()
"""


def can_start_python() -> bool:
    """In a frozen program, `sys.executable` is that program and not Python."""
    return bool(sys.executable) and not getattr(sys, "frozen", False)


class ChatProcesses:
    """Up to `count` processes, each started when there is work for it."""

    def __init__(self, tokenizer: Tokenizer, options: JobOptions, count: int) -> None:
        self._tokenizer = tokenizer
        self._options = options
        self._setup = pickle.dumps((tokenizer, options))
        self._threads = ThreadPoolExecutor(count)  # Each thread talks to one process.
        self._own = threading.local()
        self._started: list[subprocess.Popen[bytes]] = []

    def annotate(self, chats: list[Chat]) -> list[Any]:
        """The same as `annotate_chats`."""
        starts = range(0, len(chats), _CHATS_AT_ONCE)
        parts = [chats[start : start + _CHATS_AT_ONCE] for start in starts]
        return [result for part in self._threads.map(self._ask, parts) for result in part]

    def _ask(self, chats: list[Chat]) -> list[Any]:
        try:
            request = pickle.dumps(chats)
        except (RecursionError, pickle.PicklingError, TypeError, AttributeError):
            return annotate_chats(self._tokenizer, self._options, chats)
        try:
            if not hasattr(self._own, "process"):
                self._own.process = self._start()
                request = self._setup + request
            self._own.process.stdin.write(request)
            self._own.process.stdin.flush()
            answer: list[Any] | Exception = pickle.load(self._own.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise CorpusError(
                "a process that encodes chats has died, perhaps for lack of memory. Run the job "
                "again to resume; with --workers 1 (workers=1) it starts no processes"
            ) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps files in the current folder from standing in for standard modules.
        command = [sys.executable, "-P", "-c", _START, *sys.path]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._started.append(process)
        return process

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for process in self._started:
            process.kill()
            with suppress(OSError), process:  # Closes the pipes, and waits.
                pass


def serve() -> None:
    """Answer each list of chats on standard input, until that closes."""
    requests = sys.stdin.buffer
    # Whatever a plugin prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), answers:
        tokenizer, options = pickle.load(requests)
        while True:
            chats = pickle.load(requests)
            try:
                answers.write(pickle.dumps(annotate_chats(tokenizer, options, chats)))
            except Exception as error:
                answers.write(pickle.dumps(error))
            answers.flush()
