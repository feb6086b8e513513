"""Records of what was observed, and their likelihood under any family and modifiers."""
