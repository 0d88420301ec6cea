"""`python -m fastsim` is the `fastsim` command."""

from .cli import run

if __name__ == "__main__":
    run()
