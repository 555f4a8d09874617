"""A progress bar for long work, shown only on a terminal."""

import sys
import time
from typing import Any, Self

_PATIENCE = 0.5  # seconds of work before a bar appears


class Progress:
    """Call it with the amount of work done so far. Short work never imports tqdm."""

    def __init__(self, label: str, total: float) -> None:
        self._label = label
        self._total = total
        self._started = time.monotonic()
        self._bar: Any = None

    def __call__(self, done: float) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._started > _PATIENCE:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._label,
                total=self._total,
                initial=done,
                file=sys.stderr,
                disable=None,  # tqdm's word for "unless on a terminal"
                leave=False,
                bar_format="{l_bar}{bar}| {remaining} left",
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
