import os
from types import SimpleNamespace


class SchedulerProfilerManager:
    """It records nothing, and only keeps the times of a profile."""

    def __init__(self) -> None:
        self.batches = 0
        self.first_batch: int | None = None
        self.batch_after_last: int | None = None
        self.set_running(False)

    def set_running(self, is_running: bool) -> None:
        if os.environ.get("SGLANG_PROFILE_V2"):
            self._profile_manager = SimpleNamespace(profiler=object() if is_running else None)
        else:
            self.profile_in_progress = is_running

    def _profile(self, recv_req: SimpleNamespace) -> None:
        self.first_batch = self.batches + recv_req.skip + 1 if recv_req.is_start else None
        has_length = self.first_batch and recv_req.steps
        self.batch_after_last = self.first_batch + recv_req.steps if has_length else None
        self.set_running(recv_req.is_start and recv_req.skip == 0)

    def _profile_batch_predicate(self, batch: object) -> None:
        self.batches += 1
        if self.batches in (self.first_batch, self.batch_after_last):
            self.set_running(self.batches == self.first_batch)
