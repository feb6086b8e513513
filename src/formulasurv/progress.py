"""Progress bars: on standard error, and only once the work has taken a while."""

from tqdm import tqdm

_QUIET_SECONDS = 2.0


def progress_bar(label: str, total: int, shown: bool = True) -> tqdm:
    return tqdm(
        desc=label,
        total=total,
        delay=_QUIET_SECONDS,
        mininterval=0.5,
        leave=False,
        disable=not shown,
    )
