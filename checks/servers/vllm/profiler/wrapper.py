class WorkerProfiler:
    """It records nothing, and only keeps the times of a profile."""

    def __init__(self) -> None:
        self.stop()

    def start(self, delay: int, length: int | None) -> None:
        self.delay = delay
        self.steps_left = length
        self.is_running = delay == 0

    def step(self) -> None:
        if self.delay > 0:
            self.delay -= 1
            self.is_running = self.delay == 0
        if self.is_running and self.steps_left is not None:
            self.steps_left -= 1
            if self.steps_left < 0:
                self.stop()

    def stop(self) -> None:
        self.is_running = False
        self.delay = 0
        self.steps_left = None
