"""A stand-in for the graphs of torch_npu, over the stand-in CANN libraries."""
