"""Oracles: the best that could have been done in hindsight, which is what regret is measured against.

Each takes actuals `y` (T,), forecasts `x` (T, K) with NaN for asleep, a loss, and optionally confidences (T, K), where
0 is asleep too. A row with no actual or no awake expert is not scored.

>>> y, x = [1.0, 2.0, 3.0], [[1.0, 2.0], [2.0, 3.0], [1.0, 3.0]]
>>> best_expert(y, x).expert, best_switching(y, x, switches=1).path.tolist()
(1, [0, 0, 1])
"""

from fcombine.analysis.oracles.mixes import best_convex, best_linear
from fcombine.analysis.oracles.problem import Oracle
from fcombine.analysis.oracles.sequences import best_expert, best_switching

__all__ = ["Oracle", "best_convex", "best_expert", "best_linear", "best_switching"]
