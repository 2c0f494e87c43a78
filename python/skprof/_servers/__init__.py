"""Plugins for vLLM-Ascend and SGLang, which act only under `skprof record`."""
