"""One recording's clock mapped to another's, from coarse to fine and in bounded memory.

Read it in the order of its steps: 1 `sketch` reduces each recording to a few features a frame,
2 `coarse` chains the matches of their chunks, 3 `fine` measures windows along that chain with the
delay estimator, 4 `runs` fits the drift and the jumps, and 5 `cuts` says when each jump was.
`search` runs them, `warp` applies the result, and `vast` lends it to the delay calls.

Times and lags count samples of x. At a lag, x[t] meets y[(t + lag) * ratio], where `ratio` is y's
stated rate over x's.
"""
