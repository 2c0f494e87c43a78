//! Works out profiler runs from the profiler's commands.
//!
//! A run is INIT then START for each device, and ends by STOP. A model subscription sends a START
//! and a STOP of its own, without INIT. Runs are told apart by their folders.
//!
//! A STOP does not say whose it is. Its switches are the only hint:
//!
//! | Subscriptions | The switches fit | The STOP is taken for |
//! |---|---|---|
//! | None | Anything | The run's |
//! | Some | Only a run | The run's |
//! | Some | Only a subscription | The subscription's |
//! | Some | Both, or neither | Either: the run's files are delivered, and it goes on |

use std::path::{Path, PathBuf};

use crate::device::{ProfilerCommand, Switch};

/// Logical device ids; none means all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Devices(pub Vec<i32>);

impl Devices {
    /// Whether a device is among them. One whose logical id is unknown may be.
    pub fn include(&self, logical_id: Option<i32>) -> bool {
        self.0.is_empty() || logical_id.is_none_or(|id| self.0.contains(&id))
    }
}

/// What a command asks of the recorder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// A run begins on these devices.
    Begin(Devices),
    /// The files of these devices are due in a run's folder.
    Deliver {
        /// Numbers the run.
        run: u64,
        /// Its folder.
        path: PathBuf,
        /// The devices.
        devices: Devices,
        /// The STOP may have been a subscription's, so more may follow.
        goes_on: bool,
    },
}

struct ProfilerRun {
    number: u64,
    path: PathBuf,
    switches: u64,
    devices: Devices,
    is_warming_up: bool,
}

/// The runs and subscriptions under way.
#[derive(Default)]
pub struct ProfilerRuns {
    open: Vec<ProfilerRun>,
    begun: u64,
    /// INITs that no START has followed yet.
    inits: u32,
    /// The switches of each subscription's START.
    subscriptions: Vec<u64>,
    latest_path: PathBuf,
    /// We registered late, and the latest run's STOP overtook the replay of its START.
    overtaken: bool,
}

impl ProfilerRuns {
    /// Whether a run is under way on a device.
    pub fn cover(&self, logical_id: Option<i32>) -> bool {
        self.open.iter().any(|run| run.devices.include(logical_id))
    }

    /// Whether a run is under way on a device, and past any warm-up.
    pub fn are_active_on(&self, logical_id: Option<i32>) -> bool {
        let mut active = self.open.iter().filter(|run| !run.is_warming_up);
        active.any(|run| run.devices.include(logical_id))
    }

    /// Says whether the run in this folder is warming up.
    pub fn set_warming_up(&mut self, path: &Path, is_warming_up: bool) {
        for run in self.open.iter_mut().filter(|run| run.path == path) {
            run.is_warming_up = is_warming_up;
        }
    }

    /// The folders of the runs that are warming up.
    pub fn warming_up(&self) -> Vec<PathBuf> {
        self.open.iter().filter(|run| run.is_warming_up).map(|run| run.path.clone()).collect()
    }

    /// Whether a run with this number is under way.
    pub fn is_open(&self, number: u64) -> bool {
        self.open.iter().any(|run| run.number == number)
    }

    /// Follows a command that came while the profiler's folder was `path`.
    pub fn follow(&mut self, command: ProfilerCommand, path: &Path) -> Vec<Action> {
        match command {
            ProfilerCommand::Init => {
                self.inits += 1;
                Vec::new()
            }
            ProfilerCommand::Start(switch) if self.inits == 0 => {
                self.subscriptions.push(switch.bits);
                Vec::new()
            }
            ProfilerCommand::Start(switch) => {
                self.inits -= 1;
                let has_already_stopped = self.overtaken && self.latest_path == path;
                self.overtaken = false;
                if has_already_stopped { Vec::new() } else { self.start(switch, path) }
            }
            ProfilerCommand::Stop(switch) => self.stop(switch, path),
            ProfilerCommand::Finalize => {
                self.inits = 0;
                self.subscriptions.clear();
                self.end(&[], false, |_| true)
            }
        }
    }

    fn start(&mut self, Switch { bits, devices }: Switch, path: &Path) -> Vec<Action> {
        // A run on the same device whose STOP never came ends here.
        let mut actions = self.end(&devices, false, |run| run.path != path);
        match self.open.iter_mut().find(|run| run.path == path) {
            Some(run) if run.devices.0.is_empty() || devices.is_empty() => run.devices.0.clear(),
            Some(run) => run.devices.0.extend(&devices),
            None => {
                self.begun += 1;
                self.open.push(ProfilerRun {
                    number: self.begun,
                    path: path.into(),
                    switches: bits,
                    devices: Devices(devices.clone()),
                    is_warming_up: false,
                });
            }
        }
        self.latest_path = path.into();
        actions.push(Action::Begin(Devices(devices)));
        actions
    }

    fn stop(&mut self, switch: Switch, path: &Path) -> Vec<Action> {
        let subscription = self.subscriptions.iter().position(|&bits| bits == switch.bits);
        let fits_run = self.open.iter().any(|run| run.switches == switch.bits);
        let fits_only_run = fits_run && subscription.is_none();
        if self.subscriptions.is_empty() || fits_only_run {
            // A run that we never saw start still gets its files.
            if self.open.is_empty() && self.latest_path != path {
                self.start(switch.clone(), path);
                self.overtaken = true;
            }
            return self.end(&switch.devices, false, |_| true);
        }
        self.subscriptions.remove(subscription.unwrap_or(0));
        // If it may have been the run's STOP after all, the files must be whole by now.
        if fits_run || subscription.is_none() {
            self.end(&switch.devices, true, |_| true)
        } else {
            Vec::new()
        }
    }

    /// Delivers the chosen runs on these devices, and takes the devices out unless they go on.
    fn end(
        &mut self,
        devices: &[i32],
        goes_on: bool,
        chosen: impl Fn(&ProfilerRun) -> bool,
    ) -> Vec<Action> {
        let mut actions = Vec::new();
        self.open.retain_mut(|run| {
            let (ending, staying): (Vec<_>, Vec<_>) =
                run.devices.0.iter().partition(|id| devices.is_empty() || devices.contains(id));
            let is_on_other_devices = ending.is_empty() && !staying.is_empty();
            if !chosen(run) || is_on_other_devices {
                return true;
            }
            actions.push(Action::Deliver {
                run: run.number,
                path: run.path.clone(),
                devices: Devices(ending),
                goes_on,
            });
            if goes_on {
                return true;
            }
            let is_still_open = !staying.is_empty();
            run.devices = Devices(staying);
            is_still_open
        });
        actions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a command (`i`, `f`, or `s` or `t` with switches, a colon and devices), an `@`
    /// and a path. Returns the actions in a like shorthand.
    fn follow(script: &str) -> String {
        let mut runs = ProfilerRuns::default();
        let mut said = Vec::new();
        for word in script.split(' ') {
            let (command, path) = word.split_once('@').unwrap_or((word, ""));
            let switch = || Switch {
                bits: command[1..2].parse().unwrap(),
                devices: command[3..].bytes().map(|id| (id - b'0').into()).collect(),
            };
            let command = match &command[..1] {
                "i" => ProfilerCommand::Init,
                "s" => ProfilerCommand::Start(switch()),
                "t" => ProfilerCommand::Stop(switch()),
                _ => ProfilerCommand::Finalize,
            };
            said.extend(runs.follow(command, path.as_ref()).into_iter().map(
                |action| match action {
                    Action::Begin(devices) => format!("begin{:?}", devices.0),
                    Action::Deliver { path, devices, goes_on, .. } => format!(
                        "{}{:?}{}",
                        path.display(),
                        devices.0,
                        if goes_on { "?" } else { "" }
                    ),
                },
            ));
        }
        said.join(" ") + if runs.cover(None) { " open" } else { "" }
    }

    #[test]
    fn devices_start_one_by_one_and_stop_together_or_apart() {
        assert_eq!(follow("i s1:0@A i s1:1@A t1:01@A f"), "begin[0] begin[1] A[0, 1]");
        assert_eq!(follow("i s1:0@A i s1:1@A t1:1@A t1:0@A f"), "begin[0] begin[1] A[1] A[0]");
        assert_eq!(follow("i s1:0@A i s1:1@B t1:0@B"), "begin[0] begin[1] A[0] open");
    }

    #[test]
    fn each_run_keeps_its_folder_even_if_its_stop_never_comes() {
        assert_eq!(follow("i s1:0@A t1:0@A i s1:0@B t1:0@B t1:0@B"), "begin[0] A[0] begin[0] B[0]");
        assert_eq!(follow("i s1:0@A i s1:0@B f"), "begin[0] A[0] begin[0] B[0]");
    }

    #[test]
    fn a_subscription_neither_starts_nor_ends_a_run() {
        assert_eq!(follow("s2:0 t2:0"), "");
        assert_eq!(follow("i s1:0@A s2:0@A t2:0@A"), "begin[0] open");
        assert_eq!(follow("i s1:0@A s2:0@A t1:0@A t2:0@A"), "begin[0] A[0]");
        assert_eq!(follow("i s1:0@A s1:0@A t1:0@A t1:0@A"), "begin[0] A[0]? A[0]");
    }

    #[test]
    fn a_replayed_start_that_its_stop_overtook_opens_nothing() {
        assert_eq!(follow("t1:0@A i s1:0@A i s1:0@B"), "A[0] begin[0] open");
    }
}
