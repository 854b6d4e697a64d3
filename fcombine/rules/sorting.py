"""Ranking the awake experts by their forecasts. NumPy's sort needs to allocate, which kernels may not."""

from fcombine.core.jit import kernel
from fcombine.core.tape import Floats


@kernel
def rank_awake(x: Floats, confidence: Floats, values: Floats, who: Floats) -> int:
    """Put the awake forecasts into `values` in rising order, and their columns into `who`. Returns their number.

    It is heapsort, so no input takes more than O(K log K).
    """
    count = 0
    for k in range(len(x)):
        if confidence[k] > 0.0:
            values[count], who[count] = x[k], k
            count += 1
    unheaped, end = count // 2, count
    while end > 1:
        if unheaped > 0:
            unheaped -= 1
            value, column = values[unheaped], who[unheaped]
        else:
            end -= 1
            value, column = values[end], who[end]
            values[end], who[end] = values[0], who[0]
        hole, child = unheaped, 2 * unheaped + 1
        while child < end:
            child += values[min(child + 1, end - 1)] > values[child]
            if values[child] <= value:
                break
            values[hole], who[hole] = values[child], who[child]
            hole, child = child, 2 * child + 1
        values[hole], who[hole] = value, column
    return count
