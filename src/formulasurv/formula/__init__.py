"""From text to terms, and from terms and a frame to arrays."""
