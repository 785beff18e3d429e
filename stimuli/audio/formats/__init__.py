"""Audio file formats: `decoding` reads a whole clip, and `streaming` a long file in blocks."""
