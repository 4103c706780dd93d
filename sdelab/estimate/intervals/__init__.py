"""Confidence intervals. `methods` chooses among them, and the other files each make one part."""
