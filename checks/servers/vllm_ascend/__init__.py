"""A stand-in for the little of vLLM-Ascend that the plugin touches."""
