"""The front door: all that turns an input into rows, gaps, a rate, time stamps and names."""
