"""EQcorrscan's FFTW routine, run by the Python of its own environment.

It loads a job, and for each line of input prints the stacked correlations at the starts on it.
"""

import json
import sys

import numpy as np


def main():
    from eqcorrscan.utils.correlate import fftw_multi_normxcorr

    job = dict(np.load(sys.argv[1]))
    channels = list(range(len(job["series"])))
    print("ready", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        sums, _ = fftw_multi_normxcorr(
            dict(enumerate(job["templates"].swapaxes(0, 1))),
            dict(enumerate(job["series"])),
            dict(enumerate(job["offsets"].T)),
            channels,
            **request["options"],
        )
        print(json.dumps(sums[request["template"], request["start"]].tolist()), flush=True)


if __name__ == "__main__":
    main()
