//! Gives each profiler run its own files, whole by the time its stop callback returns.

mod runs;
mod warm_up;

use std::collections::BTreeMap;
use std::path::Path;

use skprof_formats::meta::DeviceMeta;

use super::Recorder;
use super::folder::Folder;
use super::host::OpenRanges;
use super::meta_writer::blank_meta;
use super::settings::Start;
use crate::device::ProfilerCommand;
use crate::error::Error;
use crate::os::lock;
use runs::Action;
pub use runs::{Devices, ProfilerRuns};
use warm_up::is_warming_up;

/// What a run has been given so far. Its devices may stop one by one.
pub struct Delivery {
    /// `None` if the profiler's folder cannot be used.
    folder: Option<Folder>,
    devices: BTreeMap<i32, DeliveredDevice>,
}

struct DeliveredDevice {
    entry: DeviceMeta,
    /// The run has certainly ended on this device.
    is_final: bool,
}

impl Delivery {
    fn is_final_for(&self, device: i32) -> bool {
        self.devices.get(&device).is_some_and(|delivered| delivered.is_final)
    }
}

impl Recorder {
    /// Follows a command that came while the profiler's folder was `path`.
    pub fn follow_profiler(&self, command: ProfilerCommand, path: &Path) {
        let is_start = matches!(command, ProfilerCommand::Start(_));
        let is_warm_up =
            is_start && self.shared.settings.start == Start::Profiler && is_warming_up(path);
        let mut control = lock(&self.control);
        let warming_before = control.demand.runs.warming_up();
        let actions = control.demand.runs.follow(command, path);
        if is_warm_up {
            control.demand.runs.set_warming_up(path, true);
        }
        let warming = control.demand.runs.warming_up();
        self.shared.host.gate.set_awaits_profiler(!warming.is_empty());
        drop(control);

        for ended in warming_before.iter().filter(|path| !warming.contains(path)) {
            self.shared.log.warn(format_args!(
                "the profiler run in {} has no records: it ended before its start_info was seen, \
                 so it is taken for a warm-up",
                ended.display()
            ));
        }
        if is_warm_up && let Some(trigger_watcher) = self.trigger_watcher.get() {
            // Any job wakes it, and it then looks out for the true start.
            trigger_watcher.submit(|_| ());
        }
        for action in actions {
            match action {
                Action::Begin(devices) => {
                    let _ = self.on_each(&self.handles_of(&devices), |device| {
                        device.begin_profiler_run();
                        Ok(())
                    });
                    // Each device has logged its own failure, and the profiler ignores ours.
                    let _ = self.update_windows();
                }
                Action::Deliver { run, path, devices, goes_on } => {
                    self.deliver(run, &path, &devices, goes_on)
                }
            }
        }
    }

    /// Opens the window of each run whose warm-up has ended. It is open when this returns.
    pub fn follow_warm_ups(&self) {
        let warming = lock(&self.control).demand.runs.warming_up();
        let ended: Vec<_> = warming.iter().filter(|path| !is_warming_up(path)).collect();
        if ended.is_empty() && !warming.is_empty() {
            return;
        }
        for path in ended {
            lock(&self.control).demand.runs.set_warming_up(path, false);
        }
        // Each device has logged its own failure.
        let _ = self.update_windows();
        let control = lock(&self.control);
        self.shared.host.gate.set_awaits_profiler(!control.demand.runs.warming_up().is_empty());
    }

    fn deliver(&self, run: u64, path: &Path, devices: &Devices, goes_on: bool) {
        let _ = self.update_windows();
        self.forward_host_events(OpenRanges::Keep);
        let earlier = lock(&self.control).deliveries.remove(&run);
        let mut delivery = earlier.unwrap_or_else(|| Delivery {
            folder: self.claim_for_run(path),
            devices: BTreeMap::new(),
        });
        let mut handles = self.handles_of(devices);
        handles.retain(|handle| !delivery.is_final_for(handle.info.id));
        let folder = delivery.folder.clone();
        let results = self.ask_each(&handles, move |device| {
            device.deliver_profiler_run(folder.as_ref(), goes_on)
        });
        for (handle, result) in handles.iter().zip(results) {
            let entry = match result {
                Ok(Some(entry)) => entry,
                Ok(None) => continue,
                Err(error) => {
                    self.warn_of_run(&error);
                    handle.meta()
                }
            };
            delivery.devices.insert(handle.info.id, DeliveredDevice { entry, is_final: !goes_on });
        }
        self.write_meta_of_run(&delivery);
        let _ = self.write_meta();
        let mut control = lock(&self.control);
        if control.demand.runs.is_open(run) {
            control.deliveries.insert(run, delivery);
        }
    }

    fn write_meta_of_run(&self, delivery: &Delivery) {
        let Some(folder) = delivery.folder.clone() else { return };
        let entries = delivery.devices.values().map(|device| device.entry.clone()).collect();
        let job = self.meta_writer.submit(move |writer| writer.write_into(&folder, entries, true));
        if let Err(error) = job.wait().flatten() {
            self.warn_of_run(&error);
        }
    }

    fn claim_for_run(&self, path: &Path) -> Option<Folder> {
        if path.as_os_str().is_empty() {
            self.warn_of_run(&"the profiler has no output folder");
            return None;
        }
        let path = path.to_owned();
        let meta = blank_meta(&self.shared.settings, self.shared.process()).to_json();
        // On a worker, since the profiler's disk may hang.
        let job =
            self.meta_writer.submit(move |_| Folder::claim(&path, &meta).map_err(Error::of_file));
        let claimed = job.wait().flatten();
        claimed.inspect_err(|error| self.warn_of_run(error)).ok()
    }

    fn warn_of_run(&self, cause: &dyn std::fmt::Display) {
        self.shared.log.warn(format_args!(
            "a profiler run lacks some of its files, whose records are in {}: {cause}",
            self.folder().display()
        ));
    }
}
