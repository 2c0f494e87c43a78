//! The pipe ratios and cache misses in `TASK_PMU_INFO`, which has a row for each task and metric.

use std::io;

use rustc_hash::FxHashMap;

use super::Strings;
use super::by_id::ById;
use super::connection::Database;
use crate::input::kernels::{Counter, Kernel};

/// Gives the kernels their counters. `ids` has the `globalTaskId` of each of the first kernels.
///
/// The replays of a graph's task can share an id. They then take its values in order.
pub fn add(
    database: &Database,
    strings: &Strings,
    kernels: &mut [Kernel],
    ids: Vec<i64>,
) -> io::Result<()> {
    let id_of = |&counter: &Counter| Some((strings.id_of(counter.name())?, counter));
    let counters: Vec<_> = Counter::ALL.iter().filter_map(id_of).collect();
    if counters.is_empty() {
        return Ok(());
    }

    let mut order: Vec<usize> = (0..ids.len()).collect();
    order.sort_by_key(|&at| (ids[at], kernels[at].start));
    let runs = order.chunk_by(|&a, &b| ids[a] == ids[b]);
    let runs = ById::new(runs.map(|runs| (ids[runs[0]], runs)).collect());
    drop(ids);
    let mut taken = FxHashMap::<(i64, Counter), usize>::default();

    let names: Vec<_> = counters.iter().map(|(id, _)| id.to_string()).collect();
    let is_wanted = format!("name IN ({})", names.join(", "));
    let columns = ["globalTaskId", "name", "value"];
    database.scan_where("TASK_PMU_INFO", columns, &is_wanted, |[id, name, value]| {
        let mut set = || {
            let (id, name) = (id.integer()?, name.integer::<i64>()?);
            let &(_, counter) = counters.iter().find(|&&(id, _)| id == name)?;
            let at = match runs.get(id)? {
                [only] => *only,
                several => {
                    let taken = taken.entry((id, counter)).or_default();
                    *taken += 1;
                    *several.get(*taken - 1)?
                }
            };
            let ratio = value.real().filter(|&ratio| ratio >= 0.0)?;
            kernels[at].counters.set(counter, (ratio * 1000.0 + 0.5) as u16);
            Some(())
        };
        set();
        Ok(())
    })
}
