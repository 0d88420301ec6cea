"""Two signals compared sample for sample: Ψ, SimilB and correlation."""
