"""A progress bar for long work, shown only on a terminal or in a notebook."""

import html
import sys
import time
from typing import Any, ClassVar, Self

_PATIENCE = 0.5  # seconds of work before a bar appears
_REFRESH = 0.2  # seconds between messages to a notebook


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
            self._bar = self._new_bar(done)

    def _new_bar(self, done: float) -> Any:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if hasattr(shell, "kernel"):
            return _NotebookBar(self._label, self._total, self._started, shell)
        from tqdm import tqdm

        return tqdm(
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


class _NotebookBar:
    """Plain HTML, which needs no widgets. An output can be emptied but not removed, so a cell's bars share one."""

    _lines: ClassVar[dict["_NotebookBar", str]] = {}
    _outputs: ClassVar[dict[int, Any]] = {}  # that of the latest cell, by the cell's number

    def __init__(self, label: str, total: float, started: float, shell: Any) -> None:
        self._label, self._total, self._started, self._shell = label, total, started, shell
        self.n = self._shown = 0.0

    def update(self, more: float) -> None:
        from tqdm import tqdm

        self.n += more
        if (now := time.monotonic()) - self._shown > _REFRESH:
            self._shown, share = now, min(self.n / self._total, 1)
            left = tqdm.format_interval((now - self._started) * (1 - share) / share) if share else "?"
            bar = f'<progress value="{share:.3f}" style="width: 16em; vertical-align: middle"></progress>'
            self._lines[self] = f"<div>{bar} {html.escape(self._label)}: {share:.0%}, {left} left</div>"
            self._show()

    def close(self) -> None:
        if self._lines.pop(self, None):
            self._show()

    def _show(self) -> None:
        from IPython.display import display

        content, cell = {"text/html": "".join(self._lines.values()), "text/plain": ""}, self._shell.execution_count
        if cell in self._outputs:
            self._outputs[cell].update(content, raw=True)
        else:
            _NotebookBar._outputs = {cell: display(content, raw=True, display_id=True)}
