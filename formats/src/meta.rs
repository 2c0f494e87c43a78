//! `sk_meta.json`: devices, names, and what was recorded and lost.
//!
//! `sk_meta_schema.json` describes the same fields. Adding an optional field keeps [`VERSION`].

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{
    DeviceInfo, Graph, Loss, ModelIndex, Name, Names, ProcessInfo, Snapshot, Superkernel,
    UnrecordedCause, Window, one_a_line,
};

/// The file's name.
pub const FILE_NAME: &str = "sk_meta.json";
/// The version that we write, and the newest that we read.
pub const VERSION: u32 = 1;

/// The whole file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Meta {
    /// See [`VERSION`].
    pub version: u32,
    /// Who recorded.
    #[serde(default)]
    pub process: ProcessInfo,
    /// How the run went. Absent if another program wrote the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// The devices that have a buffer.
    pub devices: Vec<DeviceMeta>,
    /// The name tables.
    pub models: Vec<ModelMeta>,
}

/// What concerns the whole process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The value of `SKPROF_START`.
    pub start: String,
    /// Nothing more will be written to this folder. If not, the process still runs or it died.
    pub finished: bool,
    /// Superkernels that a failure left disabled. None of their launches is recorded.
    pub unrecorded_superkernels: u64,
    /// Their number for each cause.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unrecorded_causes: BTreeMap<UnrecordedCause, u64>,
    /// The number of the latest window that was asked for, with records or not; 0 if none was.
    pub latest_window: u32,
    /// Models whose names are only in the captures: they were released, or are too many to list.
    pub unlisted_models: u64,
    /// What became of host events.
    pub host_events: HostLoss,
    /// What became of events, if the process keeps its records in memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flight_recorder: Option<SnapshotCounts>,
    /// Why this folder was saved, if it is a snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
}

/// A process's snapshots.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SnapshotCounts {
    /// All that were written.
    pub saved: u64,
    /// Those of them that made room for later ones.
    pub removed: u64,
    /// Events that got none, by cause.
    pub skipped: BTreeMap<SkipCause, u64>,
}

/// Why an event got no snapshot of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipCause {
    /// One like it came just before, on this rank or another, and has one.
    SameEvent,
    /// Too many of its kind came before it.
    RateLimit,
    /// Not even its names fit the disk budget.
    DiskBudget,
    /// A file could not be written.
    WriteFailed,
    /// The process had built no superkernel yet, so it had nothing to save.
    NoDevice,
    /// A cause that a later version of skprof wrote.
    #[serde(other)]
    Other,
}

/// Host events that are missing or were mended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostLoss {
    /// Events that came too fast, or while no device was recording.
    pub dropped: u64,
    /// Pops with no push, and ranges that a stop or the end of their thread closed.
    pub unbalanced: u64,
}

/// A device and what became of its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceMeta {
    /// The device.
    #[serde(flatten)]
    pub info: DeviceInfo,
    /// Absent if another program wrote the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded: Option<Tally>,
}

/// What a device's files hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// Records written.
    pub records: u64,
    /// The files are whole. If not, a window is still open or the process died in one.
    pub closed: bool,
    /// What is missing.
    pub loss: Loss,
    /// The latest windows that hold records. The capture has them all.
    pub windows: Vec<Window>,
    /// After a full slot, an estimate of the `ASCEND_PROF_SK_ON` that would have been enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needed_slot_kib: Option<u64>,
}

/// A model, or some of its superkernels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelMeta {
    /// The number that records carry.
    pub index: ModelIndex,
    /// The compiler's id for it.
    pub id: Arc<Name>,
    /// Its superkernels.
    #[serde(serialize_with = "one_a_line")]
    pub superkernels: Vec<Arc<Superkernel>>,
    /// Its graph, if the preload saw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graph: Option<Arc<Graph>>,
}

impl Meta {
    /// The content of the file.
    pub fn to_json(&self) -> Vec<u8> {
        // Plain data with string keys always serialises.
        let mut json = serde_json::to_vec_pretty(self).unwrap_or_default();
        json.push(b'\n');
        json
    }

    /// Writes the file with other models than its own. Only one of them is in memory at a time.
    pub fn write_with_models<I: Iterator<Item = ModelMeta>>(
        &self,
        models: impl Fn() -> I,
        out: impl Write,
    ) -> io::Result<()> {
        struct Listed<F>(F);
        impl<F: Fn() -> I, I: Iterator<Item = ModelMeta>> Serialize for Listed<F> {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_seq(self.0())
            }
        }
        #[derive(Serialize)]
        struct File<'a, M> {
            version: u32,
            process: &'a ProcessInfo,
            #[serde(skip_serializing_if = "Option::is_none")]
            run: &'a Option<Run>,
            devices: &'a [DeviceMeta],
            models: M,
        }
        let Self { version, process, run, devices, models: _ } = self;
        let file = File { version: *version, process, run, devices, models: Listed(models) };
        let mut out = BufWriter::with_capacity(64 * 1024, out);
        serde_json::to_writer_pretty(&mut out, &file)?;
        out.write_all(b"\n")?;
        out.flush()
    }
}

/// The run id in the file at `path`. It reads only the head, since the names may be large.
pub fn run_id_in(path: &Path) -> Option<String> {
    let mut head = Vec::new();
    crate::trigger::open(path).ok()?.take(1024).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let (_, after_key) = head.split_once("\"run_id\"")?;
    after_key.split('"').nth(1).map(String::from)
}

impl ModelMeta {
    /// The stored form of name tables.
    pub fn list(names: &Names) -> Vec<Self> {
        let models = names.models.iter();
        models
            .map(|(&index, model)| Self {
                index,
                id: model.id.clone(),
                superkernels: model.superkernels.values().cloned().collect(),
                graph: model.graph.clone(),
            })
            .collect()
    }

    /// Adds the superkernels and the graph to name tables.
    #[cfg(feature = "read")]
    pub fn add_to(&self, names: &mut Names) {
        let model = names.model_mut(self.index, &self.id);
        model.id = self.id.clone();
        if self.graph.is_some() {
            model.graph = self.graph.clone();
        }
        for mut superkernel in self.superkernels.iter().cloned() {
            if !superkernel.nodes.is_sorted_by_key(|node| node.id) {
                Arc::make_mut(&mut superkernel).nodes.sort_by_key(|node| node.id);
            }
            names.insert(self.index, &self.id, superkernel);
        }
    }
}

#[cfg(feature = "read")]
mod read {
    use super::*;
    use crate::data::{FileError, IoContext};

    /// Some 200,000 superkernels with their shapes.
    const MAX_BYTES: u64 = 512 << 20;

    impl Meta {
        /// Reads the file at `path`.
        pub fn read(path: &Path) -> Result<Self, FileError> {
            let file = std::fs::File::open(path).cannot("read", path)?;
            let mut bytes = Vec::new();
            let too_large =
                || FileError::new(path, "it is over 512 MiB, too large for metadata", REMEDY);
            if file.metadata().cannot("read", path)?.len() > MAX_BYTES {
                return Err(too_large());
            }
            // A pipe states no size.
            file.take(MAX_BYTES + 1).read_to_end(&mut bytes).cannot("read", path)?;
            if bytes.len() as u64 > MAX_BYTES {
                return Err(too_large());
            }
            Self::parse(path, &bytes)
        }

        /// Parses the content of the file at `path`.
        pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, FileError> {
            #[derive(Deserialize)]
            struct Versioned {
                version: u32,
            }
            let (text, ..) = encoding_rs::UTF_8.decode(bytes);
            let meta = serde_json::from_str::<Self>(&text);
            let version = meta
                .as_ref()
                .map(|meta| meta.version)
                .or_else(|_| serde_json::from_str(&text).map(|it: Versioned| it.version));
            match version {
                Ok(version) if version > VERSION => Err(FileError::new(
                    path,
                    format!("it has version {version}, and this skprof reads up to {VERSION}"),
                    "upgrade skprof",
                )),
                _ if text.trim().is_empty() => {
                    Err(FileError::new(path, "the file is empty", REMEDY))
                }
                _ => meta.map_err(|error| {
                    FileError::new(path, format!("it is not skprof metadata: {error}"), REMEDY)
                }),
            }
        }

        /// The name tables.
        pub fn names(&self) -> Names {
            let mut names = Names::default();
            for model in &self.models {
                model.add_to(&mut names);
            }
            names
        }
    }

    const REMEDY: &str = "give --meta the sk_meta.json that was written with the recording";
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{NodeId, ScopeId, SuperkernelKey};

    const SMALLEST: &str = r#"{"version":1,"devices":[{"id":0,"soc":"Ascend910B1","core_size":65536}],"later":1,
        "models":[{"index":2,"id":"48_1","superkernels":[{"id":3,"name":"s","nodes":[{"id":4,"name":"b","num_blocks":1},{"id":1,"name":"a","num_blocks":1}]}]}]}"#;

    fn parse(text: &str) -> Result<Meta, String> {
        Meta::parse(Path::new("m.json"), text.as_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn the_required_fields_suffice_in_any_order_and_with_a_bom() {
        let names = parse(&format!("\u{FEFF}{SMALLEST}")).unwrap().names();
        let key = SuperkernelKey { model: ModelIndex(2), sk_id: ScopeId(3) };
        let labels = [1, 4, 5].map(|node| names.node_label(key, NodeId(node)));
        assert_eq!(labels, ["a", "b", "node_5"]);
    }

    #[test]
    fn errors_name_the_file_the_cause_and_the_remedy() {
        assert_eq!(
            parse(r#"{"version":2}"#).unwrap_err(),
            "m.json: it has version 2, and this skprof reads up to 1; upgrade skprof"
        );
        assert!(parse(&SMALLEST[..90]).unwrap_err().contains("EOF while parsing"));
        assert!(parse("").unwrap_err().contains("the file is empty"));
    }
}
