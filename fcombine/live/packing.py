"""Arrays as blobs: records of 8-byte little-endian numbers, regrouped so that they compress, under zlib's checksum."""

import zlib
from collections.abc import Sequence

import numpy as np

from fcombine.core.tape import Arrays, Shapes
from fcombine.live.database import DamageError


def pack(records: np.ndarray) -> bytes:
    """The first byte of every number, field by field, then the second byte, and so on."""
    return zlib.compress(np.frombuffer(records.tobytes(), np.uint8).reshape(len(records), -1, 8).T.tobytes(), 1)


def unpack(blob: bytes, kind: np.dtype) -> np.ndarray:
    """The records that `pack` wrote."""
    raw = np.frombuffer(zlib.decompress(blob), np.uint8)
    if not len(raw) or len(raw) % kind.itemsize:
        raise DamageError("an array has the wrong length")
    return raw.reshape(8, kind.itemsize // 8, -1).T.flatten().view(kind)


def record_type(shapes: Shapes) -> np.dtype:
    """A record with a field for each of a state's or a memo's arrays, in the order of their names."""
    return np.dtype([(name, "<f8", shapes[name]) for name in sorted(shapes)])


def as_records(arrays: Arrays, kind: np.dtype, count: int) -> np.ndarray:
    """Arrays that have a row per record, as records."""
    records = np.empty(count, kind)
    for name, array in arrays.items():
        records[name] = array
    return records


def as_arrays(records: np.ndarray) -> Arrays:
    """Each field as an array of its own, of the kind that compiled code takes."""
    return {name: np.array(records[name], order="C") for name in records.dtype.names or ()}


def joined(parts: Sequence[np.ndarray], blank: np.ndarray) -> np.ndarray:
    """Records one after another. Those from when there were fewer experts are filled up from the record `blank`."""
    pieces = []
    for part in parts:
        wide = part
        if part.dtype.itemsize != blank.dtype.itemsize:
            wide = blank.repeat(len(part))
            for name in part.dtype.names or ():
                wide[name][tuple(map(slice, part[name].shape))] = part[name]
        pieces.append(wide.tobytes())
    return np.frombuffer(bytearray().join(pieces), blank.dtype)
