"""`python -m fastsim` is the `fastsim` command."""

from .cli import main

if __name__ == "__main__":
    main()
