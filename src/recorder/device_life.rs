//! Follows a device as the application ends its contexts, and closes and opens it.
//!
//! | The application | The runtime tells us | The device |
//! |---|---|---|
//! | Resets the default context | Before and after | Closes, unless it has an explicit context |
//! | Destroys an explicit context | Nothing, but the preload sees it | Closes if it was the last |
//! | Opens a closed device | Before | Has none of its old memory |

use std::sync::Arc;

use super::Recorder;
use super::device_handle::DeviceHandle;
use super::device_recorder::DeviceRecorder;
use super::host::OpenRanges;
use crate::device::{Buffer, Ending, Thread};
use crate::error::Error;
use crate::os::lock;

impl Recorder {
    fn handle_with_buffer(&self, device: i32) -> Option<(Arc<DeviceHandle>, Arc<Buffer>)> {
        let handle = self.handle(device)?;
        let buffer = lock(&handle.buffer).clone()?;
        Some((handle, buffer))
    }

    fn buffers(&self) -> Vec<Arc<Buffer>> {
        self.handles().iter().filter_map(|handle| lock(&handle.buffer).clone()).collect()
    }

    /// Lets every device fall back on the calling thread's context.
    pub(super) fn offer_callers_context(&self) {
        // The context could be that of a device which has opened anew, with our buffer gone.
        if !self.driver.reports_device_states() {
            return;
        }
        for buffer in self.buffers() {
            buffer.contexts.offer_callers();
        }
    }

    /// Drains a device that may close with the context that this thread is about to end. In a
    /// reset, only this thread can still use it.
    pub fn before_context_ends(&self, device: i32, ending: Ending) {
        let Some((handle, buffer)) = self.handle_with_buffer(device) else { return };
        self.forward_host_events(OpenRanges::Keep);
        if handle.note_wait(drain_tail(&handle, ending)).is_err() {
            handle.abandon(&buffer);
            let _ = self.write_meta();
        }
    }

    /// Goes on through another context if the device still has one, or else finishes its files.
    pub fn after_context_ended(&self, device: i32, ending: Ending) {
        let Some((handle, buffer)) = self.handle_with_buffer(device) else { return };
        buffer.contexts.end(ending);
        let resumed = handle.worker.submit(DeviceRecorder::resume_or_retire).wait();
        let goes_on = handle.note_wait(resumed).unwrap_or(false);
        if !goes_on {
            handle.abandon(&buffer);
            let _ = self.write_meta();
        }
    }

    /// The runtime has refused to destroy a context, as it does the default one.
    #[cfg(skprof_preload)]
    pub fn context_lives_on(&self, device: i32, context: crate::device::Context) {
        if let Some((_, buffer)) = self.handle_with_buffer(device) {
            buffer.contexts.add_live(context);
            buffer.contexts.cancel(Ending::Destroy(context));
        }
    }

    /// The devices that may use this context. A caller's is offered to all of them.
    #[cfg(skprof_preload)]
    pub fn devices_of_context(&self, context: crate::device::Context) -> Vec<i32> {
        let buffers = self.buffers();
        let users = buffers.iter().filter(|buffer| buffer.contexts.includes(context));
        users.map(|buffer| buffer.device.id).collect()
    }

    /// Whether one of our buffers is at this device address.
    #[cfg(skprof_preload)]
    pub fn has_buffer_at(&self, address: u64) -> bool {
        self.buffers().iter().any(|buffer| buffer.address == address)
    }

    /// A closed device is about to be opened, so any buffer that we still have there is gone.
    pub fn before_device_opens(&self, device: i32) {
        if let Some((handle, buffer)) = self.handle_with_buffer(device) {
            handle.abandon(&buffer);
        }
    }

    /// The buffer of `device`, which must be the calling thread's, if it certainly still exists.
    pub(super) fn live_buffer(&self, device: i32) -> Option<Arc<Buffer>> {
        let (handle, buffer) = self.handle_with_buffer(device)?;
        // Unless we would have heard of the device opening anew, only an old context can show
        // that it never closed.
        if !self.driver.reports_device_states() && !buffer.is_reachable(Thread::Borrowed) {
            handle.abandon(&buffer);
            return None;
        }
        if let Ok(context) = self.driver.current_context() {
            buffer.contexts.add_live(context);
        }
        Some(buffer)
    }
}

/// Drains a device on the calling thread if that can reach it, and else on its own.
fn drain_tail(handle: &DeviceHandle, ending: Ending) -> Result<(), Error> {
    // A job that needs no device, so that queued host events are in before the files are finished.
    handle.worker.submit(|_| ()).wait()?;
    let is_drained = handle.worker.borrow(|device| device.drain_before(ending))?;
    if is_drained {
        return Ok(());
    }
    // Making a context during a reset might block. On our thread, we can stop waiting.
    handle.worker.submit(DeviceRecorder::drain_through_new_context).wait()
}
