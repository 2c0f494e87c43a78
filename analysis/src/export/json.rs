//! A timeline in Chrome's trace event format, for viewers that read nothing else.

use std::collections::HashSet;
use std::io::{self, Write};

use serde_json::json;

use super::timeline::canvas::{Args, Bar, Canvas, Flow, LabelId, Track, TrackId, TrackKind};

const SPILL_BYTES: usize = 1 << 16;

struct TrackAddress {
    /// With the names of the groups around it.
    path: String,
    pid: u32,
    /// The start of an event's object: its `pid` and `tid`, and a counter's name.
    head: String,
}

/// A JSON array of events, one a line.
pub struct JsonTrace<W> {
    out: W,
    text: Vec<u8>,
    origin_ns: u64,
    tracks: Vec<TrackAddress>,
    threads: HashSet<(u32, u32)>,
    /// The name, and `args` without its closing brace.
    labels: Vec<String>,
    passing_label: Option<LabelId>,
}

impl<W: Write> JsonTrace<W> {
    /// Viewers read microseconds as doubles, which keep nanoseconds up to this time.
    pub const EXACT_NS: u64 = 4_000_000_000_000_000;

    /// A trace whose times count from `origin_ns`, with a sentence about its `clock`.
    pub fn new(out: W, origin_ns: u64, clock: &str) -> Self {
        // A string, since a reader's double would round it.
        let args = json!({"origin_ns": origin_ns.to_string(), "clock": clock});
        let first = json!({"ph": "M", "name": "skprof", "pid": 0, "tid": 0, "args": args});
        Self {
            out,
            text: format!("[{first}").into(),
            origin_ns,
            tracks: Vec::new(),
            threads: HashSet::new(),
            labels: Vec::new(),
            passing_label: None,
        }
    }

    fn put(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    fn put_micros(&mut self, ns: u64) {
        let mut digits = itoa::Buffer::new();
        self.put(digits.format(ns / 1000));
        self.put(".");
        self.put(&digits.format(1000 + ns % 1000)[1..]);
    }

    /// Starts an event, up to its `ts`.
    fn open(&mut self, track: TrackId, ns: u64) {
        self.text.extend_from_slice(self.tracks[track.0 as usize - 1].head.as_bytes());
        self.put_micros(ns.saturating_sub(self.origin_ns));
    }

    /// Writes a bar, up to the end of its label's arguments.
    fn open_bar(&mut self, bar: Bar) {
        self.open(bar.track, bar.start_ns);
        self.put(r#","dur":"#);
        self.put_micros(bar.end_ns.saturating_sub(bar.start_ns.max(self.origin_ns)));
        self.text.extend_from_slice(self.labels[bar.label.0 as usize].as_bytes());
    }

    /// Names and orders a process or a thread.
    fn describe(&mut self, what: &str, (pid, tid): (u32, u32), name: &str, order: u32) {
        for (key, args) in
            [("name", json!({"name": name})), ("sort_index", json!({"sort_index": order}))]
        {
            let name = format!("{what}_{key}");
            let event = json!({"ph": "M", "name": name, "pid": pid, "tid": tid, "args": args});
            self.put(&format!(",\n{event}"));
        }
    }
}

/// Adds members to an open object.
fn put_args(text: &mut Vec<u8>, args: &Args<'_>) {
    for (key, value) in args {
        let comma = if text.last() == Some(&b'{') { "" } else { "," };
        text.extend_from_slice(format!(r#"{comma}"{key}":{}"#, json!(value)).as_bytes());
    }
}

impl<W: Write> Canvas for JsonTrace<W> {
    fn start_recording(&mut self) {
        self.labels.clear();
        self.passing_label = None;
    }

    fn track(&mut self, Track { kind, parent, name, order }: Track<'_>) -> TrackId {
        let id = self.tracks.len() as u32 + 1;
        let (path, mut pid) = parent.map_or((name.into(), 0), |parent| {
            let parent = &self.tracks[parent.0 as usize - 1];
            (format!("{}, {name}", parent.path), parent.pid)
        });
        let mut head = String::new();
        match kind {
            TrackKind::Group => {}
            TrackKind::Process => {
                pid = id;
                self.describe("process", (pid, 0), &path, id);
            }
            TrackKind::Bars => {
                // Some viewers order threads by id alone. One that equals the pid is special.
                let is_free = order != pid && self.threads.insert((pid, order));
                let tid = if is_free { order } else { (1 << 30) + id };
                self.describe("thread", (pid, tid), name, order);
                head = format!(",\n{{\"pid\":{pid},\"tid\":{tid},\"ts\":");
            }
            TrackKind::Counter => {
                head = format!(",\n{{\"ph\":\"C\",\"name\":{},\"pid\":{pid},\"ts\":", json!(name));
            }
        }
        self.tracks.push(TrackAddress { path, pid, head });
        TrackId(id)
    }

    fn label(&mut self, name: &str, args: &Args<'_>) -> LabelId {
        let mut text = format!(r#","ph":"X","name":{},"args":{{"#, json!(name)).into_bytes();
        put_args(&mut text, args);
        self.labels.push(String::from_utf8_lossy(&text).into());
        LabelId(self.labels.len() as u32 - 1)
    }

    fn passing_label(&mut self, name: &str) -> LabelId {
        let new = self.label(name, &[]);
        if let Some(old) = self.passing_label {
            self.labels.swap_remove(old.0 as usize);
        }
        *self.passing_label.get_or_insert(new)
    }

    fn begin_block(&mut self, bar: Bar, block: u8) {
        self.open_bar(bar);
        self.put(r#","block":"#);
        self.put(itoa::Buffer::new().format(block));
        self.put("}}");
    }

    fn begin(&mut self, bar: Bar, args: &Args<'_>, flow: Option<Flow>) {
        self.open_bar(bar);
        put_args(&mut self.text, args);
        self.put(&match flow {
            None => "}}".into(),
            Some(Flow::From(id)) => format!(r#"}},"bind_id":{id},"flow_out":true}}"#),
            Some(Flow::To(id)) => format!(r#"}},"bind_id":{id},"flow_in":true}}"#),
        });
    }

    fn end(&mut self, _: TrackId, _: u64) {}

    fn count(&mut self, track: TrackId, ns: u64, value: u32) {
        self.open(track, ns);
        self.put(r#","args":{"value":"#);
        self.put(itoa::Buffer::new().format(value));
        self.put("}}");
    }

    fn measure(&mut self, track: TrackId, ns: u64, value: f64) {
        // JSON has no infinity and no NaN.
        if value.is_finite() {
            self.open(track, ns);
            self.put(&format!(r#","args":{{"value":{}}}}}"#, json!(value)));
        }
    }

    fn spill(&mut self) -> io::Result<()> {
        if self.text.len() >= SPILL_BYTES {
            self.out.write_all(&self.text)?;
            self.text.clear();
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        self.put("]\n");
        self.out.write_all(&self.text)
    }
}
