"""A worker's simulated device, with a fused graph for each padded batch size."""

import argparse
import os

import serve
from torch_npu.npu.graphs import NPUGraph

PADDED_SIZES = (1, 4)


class Device:
    def __init__(self) -> None:
        self.cann = serve.Cann(handle_only=os.environ.get("STANDIN_TORCH_NPU") == "26.0")
        self.cann.call("aclInit", None)
        self.cann.call("aclrtSetDevice", 0)
        kernels = serve.make_kernels(self.cann)
        self.graphs = {}
        for size in PADDED_SIZES:
            # A larger batch takes longer.
            options = argparse.Namespace(layers=size, no_fusion=True, no_scopes=False)
            self.graphs[size] = NPUGraph(serve.Model(self.cann, kernels, options))
            self.graphs[size].super_kernel_optimize()
        self.replays = 0

    def decode(self, requests: int) -> None:
        graph = self.graphs[min(size for size in PADDED_SIZES if size >= requests)]
        graph.replay()
        self.cann.call("aclrtSynchronizeStream", graph.model.main)
        self.replays += 1

    def close(self) -> None:
        for graph in self.graphs.values():
            graph.reset()
        self.cann.call("aclrtResetDevice", 0)
        self.cann.call("aclFinalize")
