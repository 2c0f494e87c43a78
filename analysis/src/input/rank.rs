//! A number and a label for each recording, whatever order the files were given in.

use std::collections::HashSet;
use std::fmt;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use skprof_formats::data::Rank;

use super::candidate::{Candidate, number_after};
use super::unread::Unread;
use super::{Input, OpenOptions, natural};

/// A rank as users know it. It displays as `rank 1`, or as `rank 1 (4242, device 3)`.
#[derive(Clone, Debug)]
pub struct RankLabel {
    pub rank: Rank,
    /// Where it came from, unless the files state its rank.
    pub origin: Option<String>,
}

impl RankLabel {
    pub fn number_and_origin(&self) -> String {
        match &self.origin {
            Some(origin) => format!("{} ({origin})", self.rank),
            None => self.rank.to_string(),
        }
    }
}

impl fmt::Display for RankLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {}", self.number_and_origin())
    }
}

/// Numbers the recordings and puts them in that order.
///
/// A rank that the file or its path states is kept unless two recordings state the same, as the
/// devices of one process do. All others take the lowest free numbers. The `unread` get
/// numbers too.
pub fn assign(
    mut files: Vec<Candidate>,
    unread: &mut [Unread],
    options: &OpenOptions,
) -> Vec<Input> {
    // With a process for each device, the device orders them better than process ids in paths do.
    let by_device = distinct(files.iter().map(|file| file.device));
    files.sort_by(|a, b| {
        let key = |file: &Candidate| (stated(file), file.device.filter(|_| by_device));
        let by_path =
            natural::order(&a.place.path.to_string_lossy(), &b.place.path.to_string_lossy());
        key(a).cmp(&key(b)).then(by_path).then(a.device.cmp(&b.device))
    });
    let keep = distinct(files.iter().filter_map(stated));
    let mut taken: HashSet<Rank> = files.iter().filter_map(stated).filter(|_| keep).collect();
    taken.extend(unread.iter().filter_map(|it| it.stated));
    let mut free = (0..).map(Rank).filter(|rank| !taken.contains(rank));
    let origins = origins(&files);
    let are_devices = files.iter().all(|file| stated(file).is_some())
        && distinct(files.iter().map(|file| (stated(file), file.device.unwrap_or(0))));

    let mut inputs: Vec<_> = (files.into_iter().zip(origins))
        .map(|(mut file, origin)| {
            let stated_rank = stated(&file);
            let own = stated_rank.filter(|_| keep);
            let rank = own.or_else(|| free.next()).expect("there are more numbers than files");
            let is_origin_needed = own.is_none() && !origin.is_empty();
            let label = RankLabel { rank, origin: is_origin_needed.then_some(origin) };
            let process_rank = stated(&file).filter(|_| are_devices).unwrap_or(rank);
            // Launch ids tell recordings apart by this.
            file.process.rank = Some(rank);
            Input { process_rank, stated_rank, ..Input::new(file, rank, label, options) }
        })
        .collect();
    inputs.sort_by_key(|input| input.rank);
    for it in &mut *unread {
        it.rank = it.stated.or_else(|| free.next()).expect("there are more numbers than files");
    }
    unread.sort_by_key(|it| it.rank);
    inputs
}

/// The rank that a file or its path states.
pub fn stated(file: &Candidate) -> Option<Rank> {
    file.process.rank.or_else(|| number_after("rank", &file.place.path.to_string_lossy()).map(Rank))
}

fn distinct<T: Eq + Hash>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.all(|item| seen.insert(item))
}

/// What tells each file from the others: its folder, its device, or its name.
fn origins(files: &[Candidate]) -> Vec<String> {
    let folder = |file: &Candidate| file.place.folder().to_owned();
    let folders: Vec<PathBuf> = files.iter().map(folder).collect();
    let is_shared = |root: &&Path| folders.iter().all(|folder| folder.starts_with(root));
    let root = folders.first().and_then(|first| first.ancestors().find(is_shared));
    let by_folder = distinct(folders.iter());
    let by_device = distinct(folders.iter().zip(files).map(|(folder, file)| (folder, file.device)));
    let origin = |(file, folder): (&Candidate, &PathBuf)| {
        let folder = root.and_then(|root| folder.strip_prefix(root).ok()).unwrap_or(folder);
        let own = match file.device {
            _ if by_folder => String::new(),
            Some(device) if by_device => format!("device {device}"),
            _ => file.place.stem(),
        };
        let parts = [folder.to_string_lossy().into_owned(), own];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    };
    files.iter().zip(&folders).map(origin).collect()
}
