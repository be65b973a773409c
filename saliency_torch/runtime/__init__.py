"""Image files to maps at scale: decoding, batching, devices and the cache."""
