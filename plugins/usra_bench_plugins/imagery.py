"""The kinds of picture that more than one built-in generates."""

SHAPES = "generated overlapping shapes"
"""The overlays and the synthetic clips share no code or picture, but they look alike."""
