"""Vectors as columns of tables."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


def to_column(vectors: Vectors) -> pa.Array:
    """Vectors as a column of a table."""
    return pa.FixedSizeListArray.from_arrays(vectors.astype(np.float32).ravel(), vectors.shape[1])


def from_column(column: pa.ChunkedArray) -> Vectors:
    """A column of a table as vectors."""
    return np.asarray(column.combine_chunks().flatten()).reshape(len(column), column.type.list_size)
