"""The public calls and their results: each checks its arguments, calls one thing, and shapes the
answer."""
