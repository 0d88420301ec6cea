"""The delay between two signals, as one pipeline that runs on many pairs at once.

Read it in the order of its steps: 1 `cleaning`, 2 `proposal`, 3 `fitting` (with `weights` and
`climbing`), 4 `scoring` and 5 `choice`, with `repeats` for waves. `pipeline` runs them, on the
signals that `pairs` or `long` holds, and `methods` says what each method proposes and reports.
"""
