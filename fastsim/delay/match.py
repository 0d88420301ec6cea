"""What is known of one candidate lag. Kernels fill it in, step by step."""

import numpy as np

MATCH = np.dtype(
    [
        ("proposed", float),  # the lag that it started from
        ("cut", np.int64),  # the whole lag at which the signals were lined up
        ("count", float),  # of the samples that they share there
        ("is_alone", bool),  # whether its peak towered over the rest of its curve
        ("hold", float),  # for how many samples both signals keep each value, or 0
        # Refining
        ("lag", float),
        ("sign", float),  # of the gain
        ("phase", float),  # of the gain too, which for complex signals may be any
        ("stderr", float),
        ("width", float),  # of the peak, from its top to its foot
        ("lead", float),  # the log odds against the likeliest neighbouring lobe
        ("coherence", float),  # the correlation under the weights
        ("plain", float),  # the correlation of the signals as given
        ("is_plain", bool),  # whether the weights follow those, and not the flattened ones
        ("low", np.int64),  # the first cell of the best run of bands
        ("high", np.int64),  # and the one after its last
        ("blur", float),  # how many samples that run cannot tell apart
        ("agreement", float),  # the correlation in that run, flattened
        ("product", float),  # the sum of products there, not flattened, and without lines
        ("unflattened", float),  # that as a correlation
        ("freedom", float),  # the independent values in that run
        # Scoring
        ("evidence", float),  # the log odds against chance
        ("loud", float),  # the correlation, in that run, of what stands out in time
        ("echo", float),  # the same where the sparser signal stands out, whatever else does
        ("unsteady", bool),  # whether the match may differ along the overlap
        ("score", float),
        ("has_moved", bool),  # so far from the cut that it needs another
        # Choosing
        ("is_within", bool),  # the limits
        ("rank", float),  # the score, as it counts against other matches
        ("found", bool),
        ("may_repeat", bool),
        ("has_rivals", bool),  # among the lesser peaks
    ],
    align=True,
)
