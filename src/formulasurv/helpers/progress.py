"""Progress bars: on standard error, and only once the work has taken a while."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor

from tqdm import tqdm

_QUIET_SECONDS = 2.0


def progress_bar(label: str, total: int, shown: bool = True) -> tqdm:
    quiet = {"delay": _QUIET_SECONDS, "mininterval": 0.5, "leave": False}
    return tqdm(desc=label, total=total, disable=not shown, **quiet)


def run_tasks[T](
    label: str, tasks: Sequence[Callable[[], T]], executor: Executor | None, shown: bool = True
) -> list[T]:
    """Run the tasks here or on the executor, with a bar. The results are in the tasks' order."""
    futures = [executor.submit(task) for task in tasks] if executor else []
    results = []
    try:
        with progress_bar(label, len(tasks), shown) as bar:
            for wait in [future.result for future in futures] or tasks:
                results.append(wait())
                bar.update()
    finally:
        for future in futures:
            future.cancel()
    return results
