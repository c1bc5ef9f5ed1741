"""Spreads tasks over this machine's threads, or over a Dask cluster."""

import hashlib
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import Any

from tokenry_tools._corpus.encoding import BlockEncoder, annotate_chats
from tokenry_tools._corpus.folder import Destination
from tokenry_tools._corpus.manifest import CorpusError, Shard
from tokenry_tools._corpus.plan import Task
from tokenry_tools._corpus.processes import ChatProcesses, can_start_python
from tokenry_tools._corpus.shards import Outcome, TaskRun
from tokenry_tools._extras import missing_extra
from tokenry_tools._inputs.blocks import BLOCK_BYTES, Block
from tokenry_tools._inputs.records import Chat

Advance = Callable[[int], object]

# For fewer chats, starting processes takes longer than it saves.
_CHATS_WORTH_PROCESSES = 2000
_CHAT_BYTES_WORTH_PROCESSES = 3_000_000
_ENCODER_FILE = "encoder"


def run_here(
    tasks: list[Task],
    encoder: BlockEncoder,
    destination: Destination,
    finished: dict[str, Shard],
    advance: Advance,
    workers: int,
) -> list[Outcome]:
    """Use threads, since parsers and engines release Python's global lock.

    Each running task has a thread that reads and writes, and `workers` others encode the blocks of
    all tasks. So the cores stay busy while a task waits for the disk, or when there is only one.
    """
    if workers == 1:
        return [TaskRun(task, encoder, destination, finished, advance).run() for task in tasks]
    stop, lock, tasks_left = threading.Event(), threading.Lock(), len(tasks)

    def step(size: int) -> None:
        if stop.is_set():
            raise CancelledError
        with lock:
            advance(size)

    def blocks_ahead() -> int:
        # Two blocks for each core, however many tasks share them, so that memory stays flat.
        running = min(max(tasks_left, 1), workers)
        return 2 * workers // running - 1

    with ExitStack() as stack:
        task_pool, block_pool = ThreadPoolExecutor(workers), ThreadPoolExecutor(workers)
        stack.callback(task_pool.shutdown, cancel_futures=True)
        stack.callback(block_pool.shutdown, cancel_futures=True)
        encoder = _for_this_machine(encoder, sum(task.size for task in tasks), workers, stack)
        stack.callback(stop.set)
        runs = [
            TaskRun(task, encoder, destination, finished, step, block_pool, blocks_ahead)
            for task in tasks
        ]
        if len(runs) == 1:
            # Ctrl-C reaches only this thread, and another could wait on standard input for ever.
            return [runs[0].run()]
        futures = [task_pool.submit(run.run) for run in runs]
        for future in _as_completed(futures):
            future.result()
            tasks_left -= 1
        return [future.result() for future in futures]


def _for_this_machine(
    encoder: BlockEncoder, input_bytes: int, workers: int, stack: ExitStack
) -> BlockEncoder:
    if not encoder.options.reading.chat:
        return replace(encoder, threads_for=_sharing_out(workers, input_bytes))
    if not can_start_python():
        return encoder
    processes = ChatProcesses(encoder.tokenizer, encoder.options, workers)
    stack.callback(processes.close)
    is_large = input_bytes >= _CHAT_BYTES_WORTH_PROCESSES
    chats_seen = 0

    def annotate(chats: list[Chat]) -> list[Any]:
        # The size of a pipe or a compressed file tells little, so the chats are counted too.
        nonlocal chats_seen
        chats_seen += len(chats)
        if is_large or chats_seen >= _CHATS_WORTH_PROCESSES:
            return processes.annotate(chats)
        return annotate_chats(encoder.tokenizer, encoder.options, chats)

    return replace(encoder, annotate_elsewhere=annotate)


def _sharing_out(workers: int, input_bytes: int) -> Callable[[Block], int]:
    """A block gets one core, but the last few and a huge one get those that would be idle."""
    bytes_left, lock = input_bytes, threading.Lock()

    def threads_for(block: Block) -> int:
        nonlocal bytes_left
        with lock:
            share_of_rest = block.progress / max(bytes_left, 1)
            bytes_left -= block.progress
        return min(max(round(workers * share_of_rest), block.size // BLOCK_BYTES, 1), workers)

    return threads_for


def _as_completed(futures: list[Future[Outcome]]) -> Iterator[Future[Outcome]]:
    """On Windows, Ctrl-C cannot end a wait, so this wakes now and then to let it in."""
    done: SimpleQueue[Future[Outcome]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    left = len(futures)
    while left:
        with suppress(Empty):
            yield done.get(timeout=0.2)
            left -= 1


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("a scheduler", "dask") from None
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise CorpusError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def run_on_cluster(
    tasks: list[Task],
    encoder: BlockEncoder,
    destination: Destination,
    finished: dict[str, Shard],
    advance: Advance,
    client: Any,
) -> list[Outcome]:
    import distributed

    # The tokenizer travels through the output folder: scattered data dies with its worker.
    data = pickle.dumps(encoder)
    destination.write(destination.staging / _ENCODER_FILE, data)
    digest = hashlib.sha256(data).hexdigest()
    finished_by_task: dict[int, dict[str, Shard]] = {}
    for name, shard in finished.items():
        finished_by_task.setdefault(int(name.partition("-")[0]), {})[name] = shard
    futures = {
        client.submit(
            _RemoteTask(task, destination, finished_by_task.get(task.number, {}), digest),
            key=f"tokenry-{destination.staging.name}-{task.number}",
        ): task
        for task in tasks
    }
    try:
        for future in distributed.as_completed(futures, loop=client.loop):  # type: ignore[no-untyped-call]
            future.result()
            advance(futures[future].size)
        return list(client.gather(list(futures)))
    except (distributed.KilledWorker, CancelledError) as error:
        raise CorpusError(f"the cluster gave up ({error}): run the job again to resume") from None


class _RemoteTask:
    """A task with its arguments, which Dask would otherwise search for keys and rebuild."""

    def __init__(
        self, task: Task, destination: Destination, finished: dict[str, Shard], digest: str
    ) -> None:
        self._task = task
        self._destination = destination
        self._finished = finished
        self._digest = digest

    def __call__(self) -> Outcome:
        with _loading:
            encoder = _load_encoder(self._destination, self._digest)
        return TaskRun(self._task, encoder, self._destination, self._finished).run()


_loading = threading.Lock()


@lru_cache(1)
def _load_encoder(destination: Destination, digest: str) -> BlockEncoder:
    path = destination.staging / _ENCODER_FILE
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise CorpusError(
            f"a worker cannot see {destination.folder}: the inputs and the output must be in a "
            "store, or on a disk that every worker has at the same path"
        ) from None
    # Whoever can write to the folder must not get to run code through a pickle.
    if hashlib.sha256(data).hexdigest() != digest:
        raise CorpusError(f"{path} was changed while the job ran: run the job again")
    encoder: BlockEncoder = pickle.loads(data)
    return encoder
