//! Gives a device its buffer, the first time that a superkernel is built for it.

use std::sync::Arc;

use skprof_formats::data::{Chip, DeviceInfo, STOCK_SLOT_VARIABLE};

use super::device_handle::DeviceHandle;
use super::worker::{STUCK_AFTER, shut_down};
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
        // Another thread may have set it up while this one waited.
        match self.live_buffer(device) {
            Some(buffer) => Ok(buffer),
            None => self.set_up(device),
        }
    }

    fn set_up(&self, device: i32) -> Result<Arc<Buffer>, Error> {
        let settings = &self.shared.settings;
        let soc = self.driver.soc_name();
        let (chip, slots) = self.chip_and_slots(device, &soc)?;
        let has_own_variable = settings.slot_variable != STOCK_SLOT_VARIABLE;
        let info = DeviceInfo {
            id: device,
            soc,
            core_size: settings.slot_bytes,
            arch: Some(chip.arch()),
            logical_id: self.driver.logical_id(device),
            buffer: Some(settings.buffer.name().into()),
            slot_variable: has_own_variable.then(|| settings.slot_variable.into()),
        };
        let buffer = Arc::new(self.allocate(&info, chip, slots)?);
        let attached = self.attach(info, &buffer);
        if attached.is_err() {
            buffer.free_unused();
        }
        attached.map(|()| buffer)
    }

    /// The device's chip, and the slots that its buffer needs.
    fn chip_and_slots(&self, device: i32, soc: &str) -> Result<(Chip, u16), Error> {
        let known = Chip::from_soc(soc).or_else(|| Chip::from_arch(self.driver.arch(device)?));
        if let Some(chip) = known {
            return Ok((chip, chip.slots()));
        }
        if !soc.is_empty() {
            // Its cores could write past any buffer that we size.
            let message = format!("skprof does not know the chip {soc}; upgrade skprof");
            return Err(Error::new(ErrorKind::Device, message));
        }
        let warning = "the runtime does not name the chip, so it is taken for an Ascend 910B";
        self.shared.log.warn(warning);
        // The guess may be wrong, so there is room for the chip with the most cores.
        Ok((Chip::Arch2201, Chip::Arch3510.slots()))
    }

    fn allocate(&self, info: &DeviceInfo, chip: Chip, slots: u16) -> Result<Buffer, Error> {
        let settings = &self.shared.settings;
        let ids = DeviceIds { id: info.id, logical_id: info.logical_id.unwrap_or(info.id) };
        let header = drain::first_header(settings);
        let buffer =
            Buffer::allocate(self.driver.clone(), chip, slots, ids, settings.slot_bytes, &header);
        buffer.map_err(|error| {
            let mib = (u64::from(slots) * u64::from(settings.slot_bytes)) >> 20;
            let message = format!(
                "cannot set up a buffer of {mib} MiB ({error}); if memory is short, lower {}",
                settings.slot_variable
            );
            Error::new(ErrorKind::Device, message)
        })
    }

    /// Gives a new buffer to the device's dump thread, which is started if need be. After a
    /// failure, nothing uses the buffer.
    fn attach(&self, info: DeviceInfo, buffer: &Arc<Buffer>) -> Result<(), Error> {
        let DeviceInfo { id, logical_id, .. } = info;
        let handle = match self.handle(id) {
            Some(handle) => handle,
            None => Arc::new(DeviceHandle::start(self.shared.clone(), buffer.chip, info)?),
        };

        // A window that opens or closes now must reach this device, and after the buffer has.
        let mut control = lock(&self.control);
        if control.demand.is_shut_down() {
            return Err(shut_down());
        }
        self.list_handle(&handle);
        let window = control.demand.window(logical_id);
        let in_profiler_run = control.demand.runs.cover(logical_id);
        let new_buffer = buffer.clone();
        let attached = handle.worker.submit(move |device| {
            if in_profiler_run {
                device.begin_profiler_run();
            }
            device.attach(new_buffer, window)
        });
        drop(control);

        if !attached.is_queued() {
            return Err(Error::new(ErrorKind::Timeout, "its dump thread is stuck"));
        }
        // Slots must be armed before the first launch. Polls retry what fails, and state the gap.
        let _ = handle.note_wait(attached.wait());
        self.shared.host.gate.set_calls_are_useful(true);
        *lock(&handle.buffer) = Some(buffer.clone());
        Ok(())
    }

    /// Adds a handle to the list, unless it is there from before a reset.
    fn list_handle(&self, handle: &Arc<DeviceHandle>) {
        let mut handles = lock(&self.handles);
        if let Err(index) = handles.binary_search_by_key(&handle.info.id, |other| other.info.id) {
            handles.insert(index, handle.clone());
        }
    }
}
