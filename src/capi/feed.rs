//! The live feed.

use std::ffi::c_int;
use std::time::Duration;

use super::guard::{check_output, invalid, or_default_on_panic, put, put_sized, slice_mut, status};
use crate::api;
use crate::recorder::Subscription;

/// The `node_id` of a record that spans a whole superkernel.
pub const SKPROF_WHOLE_SUPERKERNEL: u32 = 0xFFFF_FFFF;
const _: () = assert!(SKPROF_WHOLE_SUPERKERNEL == crate::Record::SUPERKERNEL);

/// One core's part in a node or in a whole superkernel. Its size never changes.
#[repr(C)]
pub struct skprof_record {
    /// The start on the device's counter.
    pub start_ns: u64,
    /// The end, never before the start.
    pub end_ns: u64,
    /// The superkernel's scope id.
    pub sk_id: u32,
    /// The node's index, or SKPROF_WHOLE_SUPERKERNEL.
    pub node_id: u32,
    /// The model's index.
    pub model_index: u16,
    /// The physical core id.
    pub core: u16,
    /// This core's block.
    pub block: u8,
    /// Blocks of this node or superkernel on this kind of core.
    pub blocks: u8,
    /// SKPROF_CORE_CUBE or SKPROF_CORE_VECTOR.
    pub core_kind: u8,
    /// Zero.
    pub reserved: [u8; 9],
}

fn c_record(record: &crate::Record) -> skprof_record {
    skprof_record {
        start_ns: record.start_ns,
        end_ns: record.end_ns,
        sk_id: record.sk_id,
        node_id: record.node_id,
        model_index: record.model,
        core: record.core,
        block: record.block,
        blocks: record.blocks,
        core_kind: record.kind as u8,
        reserved: [0; 9],
    }
}

/// Consecutive records of one core, in the order that it wrote them.
#[repr(C)]
pub struct skprof_batch {
    /// The records. They last until the next call on the subscription.
    pub records: *const skprof_record,
    /// How many: at most 2,048.
    pub count: usize,
    /// The device's user id.
    pub device: i64,
    /// The batches so far that found the queue full. The files still have them.
    pub missed_batches: u64,
    /// The records in those batches.
    pub missed_records: u64,
}

/// A queue of batches, for one thread at a time.
pub struct skprof_subscription {
    queue: Subscription,
    lent: Vec<skprof_record>,
    /// A forked child must not touch the queue, whose locks may be held for good.
    pid: u32,
}

/// Subscribes to validated batches, through a queue with room for `capacity` (1 to 65,536). A
/// subscriber that falls behind misses batches, and never holds up recording.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_subscribe(
    capacity: usize,
    subscription: *mut *mut skprof_subscription,
) -> c_int {
    // SAFETY: the header's conventions.
    status(|| unsafe {
        check_output(subscription, "subscription")?;
        let handle = skprof_subscription {
            queue: api::subscribe(capacity)?,
            lent: Vec::new(),
            pid: std::process::id(),
        };
        put(subscription, Box::into_raw(Box::new(handle)), "subscription")
    })
}

/// Gives the next batch. `size` is `sizeof(skprof_batch)`. It returns SKPROF_TIMEOUT if none comes
/// in time, and SKPROF_DISABLED once skprof has shut down and the queue is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_next_batch(
    subscription: *mut skprof_subscription,
    timeout_ms: u32,
    out: *mut skprof_batch,
    size: usize,
) -> c_int {
    // SAFETY: the header's conventions.
    status(|| unsafe {
        let skprof_subscription { queue, lent, pid } =
            &mut slice_mut(subscription, 1, "subscription")?[0];
        if out.is_null() || *pid != std::process::id() {
            return Err(invalid("out is null, or the subscription is another process's"));
        }
        let batch = queue.next(Duration::from_millis(timeout_ms.into()))?;
        lent.clear();
        lent.extend(batch.records().iter().map(c_record));
        let batch = skprof_batch {
            records: lent.as_ptr(),
            count: lent.len(),
            device: batch.device().into(),
            missed_batches: queue.missed_batches(),
            missed_records: queue.missed_records(),
        };
        put_sized(out, size, &batch)
    })
}

/// Ends a subscription and releases it. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_unsubscribe(subscription: *mut skprof_subscription) {
    // SAFETY: it is null or came from `skprof_subscribe`, and is not used again.
    or_default_on_panic(|| unsafe {
        if subscription.as_ref().is_some_and(|handle| handle.pid == std::process::id()) {
            drop(Box::from_raw(subscription));
        }
    });
}
