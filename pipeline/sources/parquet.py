"""Reads the rows of a Parquet file, a few at a time."""

import io
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import UserError
from pipeline.sources.entries import InputEntry, too_large

_BUFFER = 1 << 16
_PARQUET_ROWS = 256


def parquet_entries(path: Path, file: io.BufferedReader, largest: int) -> Iterator[InputEntry]:
    try:
        table = pq.ParquetFile(file, pre_buffer=False, buffer_size=_BUFFER)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is not a complete Parquet file: {error}") from error
    first = 1
    for group in range(table.num_row_groups):
        row, after = first, first + table.metadata.row_group(group).num_rows
        try:
            for batch in table.iter_batches(_PARQUET_ROWS, row_groups=[group], use_threads=False):
                for entry in _rows(batch, row, largest):
                    yield entry
                    row += 1
        except (pa.ArrowException, OSError) as error:
            yield InputEntry(
                f"rows {row} to {after - 1}", problem=f"the Parquet data is damaged ({str(error).strip()})"
            )
        first = after


def _rows(batch: pa.RecordBatch, first: int, largest: int) -> Iterator[InputEntry]:
    heavy = batch.nbytes > largest
    for index in range(batch.num_rows):
        position, row = f"row {first + index}", batch.slice(index, 1)
        if heavy and row.nbytes > largest:
            yield InputEntry(position, problem=too_large(largest))
            continue
        try:
            yield InputEntry(position, row.to_pylist()[0])
        except (ValueError, OverflowError) as error:
            yield InputEntry(position, problem=f"a value cannot be read ({error})")
