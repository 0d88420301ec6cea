"""wildboar, tsdistances and aeon, in a process and an environment of their own.

aeon caps numba, so install the three apart and name that Python in FASTSIM_PEERS_PYTHON. This file
is both the client and, run by that Python, the server. Requests and answers are pickled on pipes.
"""

import functools
import os
import pickle
import subprocess
import sys

import numpy as np

PYTHON = os.environ.get("FASTSIM_PEERS_PYTHON")
PARAMETERS = {  # fastsim's defaults, and an epsilon of 1, as each peer spells them
    "wildboar": {
        "dtw": {},
        "adtw": {"p": 1.0},
        "lcss": {"epsilon": 1.0},
        "edr": {"epsilon": 1.0},
        "erp": {"g": 0.0},
        "msm": {"c": 1.0},
        "twe": {"penalty": 1.0, "stiffness": 0.001},
    },
    "tsdistances": {
        "dtw": {},
        "adtw": {"warp_penalty": 1.0},
        "lcss": {"epsilon": 1.0},
        "erp": {"gap_penalty": 0.0},
        "msm": {},
        "twe": {},
        "sbd": {},
    },
    "aeon": {
        **{name: {} for name in ("dtw", "adtw", "erp", "msm", "twe")},
        **{name: {"epsilon": 1.0} for name in ("lcss", "edr")},
        "sbd": {"standardize": False},
    },
}


@functools.cache
def _server():
    return subprocess.Popen([PYTHON, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def ask(peer, metric, X, Y=None, radius=None, nearest=False):
    """The peer's matrix, or each row's `nearest` column. It uses the cores that fastsim does."""
    from fastsim.runtime.pool import usable_cores

    server = _server()
    pickle.dump((peer, metric, X, Y, radius, nearest, usable_cores()), server.stdin)
    server.stdin.flush()
    return pickle.load(server.stdout)


def _answer(peer, metric, X, Y, radius, nearest, cores):
    params = PARAMETERS[peer][metric]
    if peer == "wildboar":
        from wildboar.distance import argmin_distance, pairwise_distance

        how = {"metric": metric, "metric_params": {"r": radius or 1.0, **params}, "n_jobs": cores}
        if nearest:  # it abandons early
            return argmin_distance(X, Y, **how)[:, 0]
        return pairwise_distance(X, Y, dim=0, **how)
    if peer == "tsdistances":
        import tsdistances

        function = getattr(tsdistances, f"{metric.replace('sbd', 'sb')}_distance")
        matrix = function(X, Y, par=cores > 1, **{"band": radius} if radius else {}, **params)
    else:
        from aeon.distances import pairwise_distance

        band = {"window": radius} if radius else {}
        matrix = pairwise_distance(X, Y, method=metric, n_jobs=cores, **band, **params)
    return np.argmin(matrix, axis=1) if nearest else np.asarray(matrix)


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):
        pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()
