//! Gives a device its buffer, the first time that a superkernel is built for it.

use std::sync::Arc;

use skprof_formats::data::{Chip, DeviceInfo, STOCK_SLOT_VARIABLE};

use super::device_handle::DeviceHandle;
use super::worker::STUCK_AFTER;
use super::{Recorder, drain};
use crate::device::{Buffer, DeviceIds};
use crate::error::{Error, ErrorKind};
use crate::os::{self, lock};

impl Recorder {
    /// The calling thread's device.
    pub fn current_device(&self) -> Result<i32, Error> {
        self.driver.current_device().map_err(|error| {
            Error::new(
                ErrorKind::NoDevice,
                format!("this thread has no device ({error}); call aclrtSetDevice first"),
            )
        })
    }

    /// The buffer of `device`, which must be the calling thread's.
    pub fn buffer(&self, device: i32) -> Result<Arc<Buffer>, Error> {
        if let Some(buffer) = self.live_buffer(device) {
            return Ok(buffer);
        }
        let _turn = os::lock_within(&self.setup_turn, 4 * STUCK_AFTER).ok_or_else(|| {
            Error::new(ErrorKind::Timeout, "another thread is stuck setting up a buffer")
        })?;
        self.live_buffer(device).map_or_else(|| self.set_up(device), Ok)
    }

    fn set_up(&self, device: i32) -> Result<Arc<Buffer>, Error> {
        let (settings, soc) = (&self.shared.settings, self.driver.soc_name());
        let (chip, slots) =
            match Chip::from_soc(&soc).or_else(|| Chip::from_arch(self.driver.arch(device)?)) {
                Some(chip) => (chip, chip.slots()),
                None if soc.is_empty() => {
                    self.shared.log.warn(
                        "the runtime does not name the chip, so it is taken for an Ascend 910B",
                    );
                    (Chip::Arch2201, Chip::Arch3510.slots())
                }
                // Its cores could write past any buffer that we size.
                None => {
                    return Err(Error::new(
                        ErrorKind::Device,
                        format!("skprof does not know the chip {soc}; upgrade skprof"),
                    ));
                }
            };
        let logical_id = self.driver.logical_id(device);
        let buffer = Buffer::allocate(
            self.driver.clone(),
            chip,
            slots,
            DeviceIds { id: device, logical_id: logical_id.unwrap_or(device) },
            settings.slot_bytes,
            &drain::first_header(settings),
        );
        let buffer = Arc::new(buffer.map_err(|error| {
            let mib = (u64::from(slots) * u64::from(settings.slot_bytes)) >> 20;
            Error::new(
                ErrorKind::Device,
                format!(
                    "cannot set up a buffer of {mib} MiB ({error}); if memory is short, lower {}",
                    settings.slot_variable
                ),
            )
        })?);
        let info = DeviceInfo {
            id: device,
            soc,
            core_size: settings.slot_bytes,
            arch: Some(chip.arch()),
            logical_id,
            buffer: Some(settings.buffer.name().into()),
            slot_variable: (settings.slot_variable != STOCK_SLOT_VARIABLE)
                .then(|| settings.slot_variable.into()),
        };
        let handle = self
            .handle(device)
            .map_or_else(|| DeviceHandle::start(self.shared.clone(), chip, info).map(Arc::new), Ok);
        let handle = handle.inspect_err(|_| buffer.free_unused())?;

        let attached = {
            // A window that opens or closes now must reach this device, and after the buffer has.
            let control = lock(&self.control);
            if control.demand.is_shut_down() {
                drop(control);
                buffer.free_unused();
                return Err(Error::new(ErrorKind::Disabled, "skprof has shut down"));
            }
            let mut handles = lock(&self.handles);
            if let Err(at) = handles.binary_search_by_key(&device, |handle| handle.info.id) {
                handles.insert(at, handle.clone());
            }
            let (its_buffer, open, in_run) = (
                buffer.clone(),
                control.demand.wants_window(logical_id),
                control.demand.runs.cover(logical_id),
            );
            handle.worker.submit(move |recorder| {
                if in_run {
                    recorder.begin_profiler_run();
                }
                recorder.attach(its_buffer, open)
            })
        };
        if !attached.is_queued() {
            buffer.free_unused();
            return Err(Error::new(ErrorKind::Timeout, "its dump thread is stuck"));
        }
        // Slots must be armed before the first launch. Polls retry what fails, and state the gap.
        let _ = handle.outcome(attached.wait());
        self.shared.host.gate.set_calls_are_useful(true);
        *lock(&handle.buffer) = Some(buffer.clone());
        Ok(buffer)
    }
}
