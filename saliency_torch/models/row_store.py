"""A row for each saccade, where there may be too many for memory."""

import itertools
import tempfile
import weakref
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.pieces import piece_length

MEMORY_BYTES = 192 * 2**20
"""A store of up to this size stays in memory. On a GPU, so does one that fits a piece of its memory."""


class RowStore:
    """A tensor that is filled piece by piece, and then read by row numbers.

    It lies on the rows' device if it is small enough, and otherwise in a temporary file.

    Args:
        order: on that device, the numbers of all rows, in the order in which they will come.

    >>> store = RowStore(torch.tensor([1, 2, 0]))
    >>> store.append(torch.tensor([[1.0], [2.0]]))
    >>> store.append(torch.tensor([[3.0]]))
    >>> store[torch.tensor([2, 0])]
    tensor([[2.],
            [3.]])
    """

    def __init__(self, order: Tensor) -> None:
        self._length = len(order)
        self._places = order.argsort()
        self._filled = 0

    @staticmethod
    def of(pieces: Iterable[Tensor], order: Tensor) -> "RowStore":
        """The rows of all `pieces`, of which only one is held at a time."""
        store = RowStore(order)
        for piece in pieces:
            store.append(piece)
        return store

    def __len__(self) -> int:
        return self._length

    def _allocate(self, first: Tensor) -> None:
        self.shape = torch.Size([self._length, *first.shape[1:]])
        self.device = first.device
        self.dtype = first.dtype
        self._row_bytes = self.shape[1:].numel() * first.element_size()
        rows_that_fit = max(MEMORY_BYTES // self._row_bytes, piece_length(first, self._row_bytes))
        self._in_memory = self._length <= rows_that_fit
        if self._in_memory:
            self._tensor = first.new_empty(self.shape)
        else:
            self._file = tempfile.TemporaryFile(prefix="saliency-torch-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)

    def append(self, rows: Tensor) -> None:
        """Store the next rows."""
        if not self._filled:
            self._allocate(rows)
        if self._in_memory:
            self._tensor[self._filled : self._filled + len(rows)] = rows
        else:
            self._write(rows)
        self._filled += len(rows)

    def _write(self, rows: Tensor) -> None:
        try:
            self._file.write(rows.contiguous().cpu().numpy().data)
            self._file.flush()
        except OSError as error:
            gigabytes = self._length * self._row_bytes / 1e9
            raise OSError(
                f"The saccades need a temporary file of {gigabytes:.1f} GB in {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a folder with that much room."
            ) from error

    def __getitem__(self, rows: Tensor) -> Tensor:
        """A copy of the rows with these numbers `(N,)`."""
        places = self._places[rows]
        if self._in_memory:
            return self._tensor.index_select(0, places)
        # A memory map would be shorter, but every page that it touches counts as the process's memory.
        result = torch.empty(len(rows), *self.shape[1:], dtype=self.dtype)
        buffer = result.numpy()
        numbers = places.cpu().numpy()

        # Rows that follow one another in the file are read in one call.
        run_starts = np.flatnonzero(np.diff(numbers, prepend=-2) != 1)
        for start, stop in itertools.pairwise([*run_starts.tolist(), len(numbers)]):
            self._file.seek(int(numbers[start]) * self._row_bytes)
            self._file.readinto(buffer[start:stop].data)
        return result.to(self.device)
