"""The numbers of a page, packed into one compressed text. `source/arrays.js` unpacks it."""

import base64
import zlib
from typing import Any

import numpy as np

TYPES = ("int32", "float32", "float64")


class ArrayStore:
    """Gives each different array a number, by which the page's JSON refers to it."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, bytes], int] = {}

    def add(self, array: np.ndarray) -> int:
        """Keep an array of one of TYPES, flattened, and return its number."""
        flat, kind = np.ravel(array), array.dtype.name
        assert kind in TYPES
        if kind == "int32":  # these are tables of addresses, whose steps compress far better
            flat = np.diff(flat, prepend=np.int32(0))
        return self._numbers.setdefault((kind, flat.tobytes()), len(self._numbers))

    def packed(self) -> dict[str, Any]:
        data = zlib.compress(b"".join(data for _, data in self._numbers))
        index = [[kind, len(data)] for kind, data in self._numbers]
        return {"index": index, "data": base64.b64encode(data).decode()}
