"""A stand-in for the little of vLLM that the plugin touches."""
