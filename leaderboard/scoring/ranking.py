"""The order of a board."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def ranks(resolved: ArrayLike, almost_resolved: ArrayLike, mean_pass_rate: ArrayLike) -> NDArray[np.int64]:
    """Each entry's rank: by resolved, then almost resolved, then the mean. Equal entries share one.

    An unknown mean (NaN) comes after every known one.
    """
    mean = np.nan_to_num(np.asarray(mean_pass_rate, dtype=np.float64), nan=-1.0)
    keys = -np.array([mean, almost_resolved, resolved], dtype=np.float64)
    order = np.lexsort(keys)
    ordered = keys[:, order]
    starts_a_rank = np.ones(len(order), dtype=np.bool_)
    starts_a_rank[1:] = (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)
    result = np.empty(len(order), dtype=np.int64)
    result[order] = np.maximum.accumulate(np.where(starts_a_rank, np.arange(1, len(order) + 1), 0))
    return result
