//! What the user is told of each process.

use std::collections::BTreeSet;
use std::path::Path;

use skprof_formats::layout;
use skprof_formats::trigger::{Reply, Written};

use super::exchange::Ending;
use crate::cli::terminal;

/// The lines for the process that records into `folder`.
pub fn of(ending: &Ending, folder: &Path) -> Vec<String> {
    match ending {
        Ending::Answered(reply) => of_reply(reply, folder),
        Ending::NotRecorded(reason) => vec![format!("did not record: {reason}")],
        Ending::BrokeOff(reason) => vec![reason.clone()],
        Ending::Finished => vec!["has ended".into()],
    }
}

/// Whether some devices have numbered the window differently.
pub fn numbers_differ(endings: &[Ending]) -> bool {
    let mut numbers = BTreeSet::new();
    for ending in endings {
        if let Ending::Answered(reply) = ending {
            numbers.extend(reply.devices.iter().filter_map(|device| device.window));
        }
    }
    numbers.len() > 1
}

fn of_reply(reply: &Reply, folder: &Path) -> Vec<String> {
    if let Some(snapshot) = &reply.snapshot {
        let saved = |device: &Written| {
            let file = folder.join(snapshot).join(layout::capture(device.id));
            format!("{} records in {}; {}", device.records, file.display(), loss(device))
        };
        return reply.devices.iter().map(saved).collect();
    }
    let mut lines = Vec::new();
    match &reply.error {
        Some(error) => lines.push(format!("failed: {error}")),
        None if reply.devices.is_empty() => {
            lines.push("recorded nothing, since it has built no superkernel yet".into())
        }
        None => {}
    }
    // After a failure, having no window says nothing of what a device ran.
    let devices = reply.devices.iter().filter(|it| reply.error.is_none() || it.window.is_some());
    lines.extend(devices.map(|device| of_device(device, folder)));
    lines
}

fn loss(device: &Written) -> String {
    if device.loss.is_none() { "nothing lost".into() } else { terminal::describe(&device.loss) }
}

fn of_device(device: &Written, folder: &Path) -> String {
    let Written { id, records, .. } = device;
    let loss = loss(device);
    match device.window {
        Some(window) => {
            let file = folder.join(layout::capture(*id));
            format!("{records} records as window {window} of {}; {loss}", file.display())
        }
        None => format!("device {id} ran no superkernel in the window; {loss}"),
    }
}
