"""Spreading work over this machine's cores, or over a Dask cluster."""

import multiprocessing
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any, TypeVar

import numpy as np

from ...snn.agent import AnyAgent
from ...snn.cores import usable_cores
from ...stimuli.errors import InputError
from ..backends import THREADED
from .genetic import Fitness
from .judge import Judge

T = TypeVar("T")
R = TypeVar("R")
Task = Callable[[Judge, T], R]

PATIENCE = 20  # seconds to wait for a scheduler, and then for its first worker


@contextmanager
def spread_agents(judge: Judge, scheduler: str | None, cores: int | None) -> Generator[Fitness]:
    """For one evolution. Local threads share the judge's cache."""
    cores = usable_cores(cores)
    if scheduler is not None:
        with _cluster(judge, scheduler) as spread:
            yield lambda agents: np.array(list(spread(_fitness, agents)))
    elif cores == 1 or judge.backend not in THREADED:
        yield judge
    else:
        with ThreadPoolExecutor(cores) as threads:
            yield partial(judge, spread=threads.map)


def spread_runs(
    judge: Judge, task: Task[T, R], items: Sequence[T], scheduler: str | None, cores: int | None
) -> Iterator[R]:
    """For many evolutions, in order. They take processes, since the genetic algorithm holds the GIL."""
    cores = min(usable_cores(cores), len(items))
    if scheduler is not None:
        with _cluster(judge, scheduler) as spread:
            yield from spread(task, items)
    elif cores == 1:
        yield from map(partial(task, judge), items)
    else:
        with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as processes:
            yield from processes.map(partial(_work, judge=judge, task=task), items)


@contextmanager
def _cluster(judge: Judge, scheduler: str) -> Generator[Callable[[Task, Sequence], Iterator]]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'lobula[dask]'") from None
    try:
        client = Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: no Dask scheduler answers there ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, PATIENCE)
        except TimeoutError:
            raise InputError(f"{scheduler}: the scheduler has no workers") from None
        # As a task, not scattered: the scheduler then keeps the clips, and can replace any worker's copy.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            held = client.submit(_welcome, judge, version("lobula"), pure=False)

        def spread(task: Task, items: Sequence) -> Iterator:
            futures = client.map(_work, items, judge=held, task=task, pure=False)
            return (future.result() for future in futures)

        yield spread


def _welcome(judge: Judge, wanted: str) -> Judge:
    if version("lobula") != wanted:
        raise InputError(f"a Dask worker has lobula {version('lobula')}, and this is {wanted}")
    return judge


def _work(item: Any, judge: Judge, task: Task) -> Any:
    return task(_resident(judge), item)


@lru_cache(maxsize=1)
def _resident(judge: Judge) -> Judge:
    """The equal judge that this process already has, whose cache is warm."""
    return judge


def _fitness(judge: Judge, agent: AnyAgent) -> float:
    return judge([agent])[0]
