//! The processes that a command has started, which share its launcher's process group.

use std::fs;

use rustix::process::{Pid, RawPid};

/// Those that still run, without the leader.
pub fn followers(leader: Pid) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?));
    let follows = |pid| pid != leader && group_of_living(pid) == Some(leader.as_raw_pid());
    pids.filter(|&pid| follows(pid)).collect()
}

/// In a container there may be nobody to reap the dead.
fn group_of_living(pid: Pid) -> Option<RawPid> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
    // It reads `pid (name) state parent group ...`, and the name may hold anything.
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let is_dead = matches!(fields.next()?, "Z" | "X");
    let group = fields.nth(1)?.parse().ok()?;
    (!is_dead).then_some(group)
}
