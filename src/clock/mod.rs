//! Device time on the host's clocks.
