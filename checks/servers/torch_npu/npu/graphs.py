from serve import Model


class NPUGraph:
    def __init__(self, model: Model) -> None:
        self.model = model
        model.compile()

    def super_kernel_optimize(self) -> None:
        self.model.cann.call("aclskOptimize", self.model.graph, None)

    def replay(self) -> None:
        self.model.cann.call("aclmdlRIExecuteAsync", self.model.graph, self.model.main)

    def reset(self) -> None:
        self.model.destroy()
