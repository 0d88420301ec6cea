"""The table of measures, and one module for each family of them."""
