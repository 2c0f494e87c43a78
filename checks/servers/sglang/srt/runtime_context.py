from types import SimpleNamespace

PARALLEL = SimpleNamespace(dp_rank=None, attn_dp_enabled=False, tp_size=1, pp_size=1)


def get_parallel() -> SimpleNamespace:
    return PARALLEL
