"""The network matched filter: templates, their scores, their thresholds and the passes."""
