"""Order statistics in place. NumPy's own need to allocate, which compiled code here may not."""

from fcombine.core.jit import kernel
from fcombine.core.tape import Floats


@kernel
def nth_smallest(values: Floats, count: int, rank: int) -> float:
    """The value of this rank, from 0, among the first `count` of `values`, which it reorders (Hoare's selection)."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if right < rank:
            low = left
        if rank < left:
            high = right
    return values[rank]
