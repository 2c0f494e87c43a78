"""A stand-in for the little of SGLang that the plugin touches."""
