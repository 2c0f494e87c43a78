//! Gives a [`Watch`] the time and the host's replays, and reports what it finds.

use std::sync::Arc;

use skprof_formats::data::{HostEvent, HostEventKind, Name, SaveReason};

use crate::os;
use crate::recorder::settings::Keep;
use crate::recorder::shared::Shared;
use crate::recorder::watch::{Finding, Watch};

/// The watch over one window of one device.
pub struct Lookout {
    shared: Arc<Shared>,
    keep: Keep,
    device: i32,
    pub watch: Watch,
}

impl Lookout {
    /// `None` if the settings ask for nothing that records could show.
    pub fn new(shared: &Arc<Shared>, device: i32, cores: u16) -> Option<Self> {
        let keep =
            shared.settings.keep.filter(|keep| keep.save_on.slow_step || keep.save_on.hang)?;
        let watch = Watch::new(shared.registry.clone(), cores, keep.hang_after_ns);
        Some(Self { shared: shared.clone(), keep, device, watch })
    }

    pub fn note_replays(&mut self, events: &[HostEvent]) {
        // A graph whose superkernels are disabled, or that has none, is silent when all is well.
        if self.shared.unrecorded.total() > 0 {
            return;
        }
        for event in events {
            if event.kind == (HostEventKind::GraphLaunch { device: self.device })
                && self.shared.registry.has_superkernels(&Name::new(&*event.name))
            {
                self.watch.announce(event.name.clone(), event.time);
            }
        }
    }

    /// Follows a poll that has read every slot.
    pub fn conclude(&mut self) {
        let findings = self.watch.conclude(os::host_time());
        self.report(findings);
    }

    /// Follows the window's last poll.
    pub fn finish(mut self) {
        let findings = self.watch.finish();
        self.report(findings);
    }

    fn report(&self, findings: Vec<Finding>) {
        for Finding { reason, at } in findings {
            let is_wanted = match reason {
                SaveReason::Hang { .. } => self.keep.save_on.hang,
                _ => self.keep.save_on.slow_step,
            };
            if is_wanted {
                self.shared.report(reason, Some(self.device), at);
            }
        }
    }
}
