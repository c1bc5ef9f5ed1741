"""The kernel among threads, signals and forks."""

import pytest
from bpe_backend import helpers

from support import run_python

LOAD = """
import os, signal, sys, threading, time, tokenry
tok = tokenry.get_tokenizer(sys.argv[1])
words = " ".join(map(str, range(50_000)))
"""


@pytest.fixture
def run_with_kernel(tmp_path):
    helpers.require_kernel()
    path = helpers.write_json(tmp_path, helpers.pipeline())
    return lambda code: run_python(LOAD + code, path, TOKENRY_BPE_ENGINE="native")


@pytest.mark.parametrize(
    ("call", "others_run"),
    [
        ("tok.encode_batch([words] * 40, threads=1)", True),
        ("tok.count(words * 40)", True),
        ("[tok.encode(words[:100_000]) for _ in range(100)]", True),
        # To give it up for a few microseconds would mean waiting milliseconds to get it back.
        ("[tok.encode(text) for text in short]", False),
    ],
)
def test_the_gil_is_released_for_long_work_only(call, others_run, run_with_kernel):
    code = f"""
short = [tok.decode([token_id]) for token_id in range(tok.vocab_size)] * 100
sys.setswitchinterval(1000)  # Now only a call that gives up the GIL lets another thread run.
gate, seen = threading.Lock(), []
gate.acquire()
threading.Thread(target=lambda: seen.append(gate.acquire())).start()
gate.release()
{call}
print(bool(seen))
"""
    assert run_with_kernel(code) == str(others_run)


def test_ctrl_c_stops_a_long_batch(run_with_kernel):
    # The text's ids would take more memory than the limit allows, so the batch cannot finish.
    code = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2**33, 2**33))
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    tok.encode_batch([words] * 50_000, threads=2)
except KeyboardInterrupt:
    print(tok.decode(tok.encode("it still works")))
"""
    assert run_with_kernel(code) == "it still works"


@pytest.mark.parametrize(
    "call", ["tok.encode(text)", "tok.annotate(text)", "tok.count_batch(['a', text] * 2)"]
)
def test_ctrl_c_does_not_wait_for_a_text_that_has_no_cut(call, run_with_kernel):
    code = f"""
text = "ing" * 10_000_000
threads = lambda: len(os.listdir("/proc/self/task"))
def interrupt_once_at_work(*_):
    if threads() > 1:
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt_once_at_work)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
try:
    {call}
except KeyboardInterrupt:
    print(threads() > 1, tok.decode(tok.encode("it still works")))
"""
    assert run_with_kernel(code) == "True it still works"


def test_a_child_forked_during_a_batch_finishes(run_with_kernel):
    code = """
expected = tok.encode(words)
def work():
    while True:  # A new tokenizer has empty caches, so the forks meet their writers too.
        global tok
        tok = tokenry.get_tokenizer(sys.argv[1])
        tok.encode(words), tok.annotate(words[:2000]), tok.encode_batch([words] * 4, threads=3)
tok.annotate("imports are done")
threading.Thread(target=work, daemon=True).start()
statuses = set()
for _ in range(40):
    time.sleep(0.003)
    if not (child := os.fork()):
        signal.alarm(60)
        rows = tok.encode_batch([words] * 2, threads=2).tolist()
        os._exit([*rows, tok.encode(words), tok.annotate(words).ids] != [expected] * 4)
    statuses.add(os.waitpid(child, 0)[1])
print(statuses, flush=True)
os._exit(0)
"""
    assert run_with_kernel(code) == "{0}"
