"""Audio decoding, feature extraction, taste labelling and clip preparation."""
