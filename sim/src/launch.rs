//! What the cores log of one launch.

/// What one core logs about one node or superkernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Event {
    /// The physical core.
    pub core: u16,
    /// The node, or [`WHOLE_SUPERKERNEL`](skprof_kernel_abi::stock::WHOLE_SUPERKERNEL).
    pub node_id: u32,
    /// The core's block.
    pub block: u8,
    /// The blocks on this kind of core.
    pub blocks: u8,
    /// The counter at the start.
    pub start_ticks: u64,
    /// The counter at the end.
    pub end_ticks: u64,
}

/// One execution of a superkernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The step, from 0, counted over all models.
    pub step: u64,
    /// The model's position among the graphs.
    pub model: usize,
    /// The superkernel's position in its graph.
    pub position: usize,
    /// The superkernel's scope id.
    pub sk_id: u16,
    /// The earliest start.
    pub start_ns: u64,
    /// The latest end.
    pub end_ns: u64,
    /// What the cores log, each core's in the order that it logs them.
    pub events: Vec<Event>,
}

/// Fails unless each core does one thing at a time, and its nodes lie in their superkernel.
#[cfg(test)]
pub fn assert_cores_are_orderly(events: impl IntoIterator<Item = Event>) {
    #[derive(Default)]
    struct Core {
        last_end: u64,
        last_launch_end: u64,
        first_node_start: Option<u64>,
    }
    let mut cores = std::collections::BTreeMap::<u16, Core>::new();
    for event in events {
        let core = cores.entry(event.core).or_default();
        if event.node_id == skprof_kernel_abi::stock::WHOLE_SUPERKERNEL {
            assert!(event.start_ticks >= core.last_launch_end);
            assert!(core.first_node_start.is_none_or(|start| event.start_ticks <= start));
            core.last_launch_end = event.end_ticks;
            core.first_node_start = None;
        } else {
            assert!(event.start_ticks >= core.last_end);
            core.first_node_start.get_or_insert(event.start_ticks);
        }
        assert!(event.end_ticks >= core.last_end.max(event.start_ticks));
        core.last_end = event.end_ticks;
    }
}
