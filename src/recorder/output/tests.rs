//! What a sink other than the files can rely on.

use std::sync::Mutex;

use super::*;
use crate::recorder::sink::SectionEnd;
use crate::recorder::{Log, Registry, Settings, made_up};

/// Lists the calls that it gets, and fails one kind of them.
struct ListingSink {
    calls: Arc<Mutex<Vec<String>>>,
    failing_call: Option<&'static str>,
    uncommitted_records: u64,
}

impl ListingSink {
    fn list(&self, call: impl Into<String>) {
        self.calls.lock().unwrap().push(call.into());
    }

    fn attempt(&self, call: &str) -> Result<(), SinkError> {
        self.list(call);
        if self.failing_call == Some(call) {
            return Err(FileError::new("sink", "it is full", "empty it").into());
        }
        Ok(())
    }
}

impl Sink for ListingSink {
    fn update_names(&mut self, _: &Registry) {}

    fn add_records(&mut self, records: &[Record]) -> Result<(), SinkError> {
        self.uncommitted_records += records.len() as u64;
        self.attempt("records")
    }

    fn add_note(&mut self, note: Note) {
        match note {
            Note::Gaps(gaps) => {
                for gap in gaps {
                    self.list(format!("{:?}", gap.cause));
                }
            }
            Note::Window(window) => self.list(format!("window:{}", window.records)),
            Note::Anchor(_) | Note::HostEvents(_) => {}
        }
    }

    fn restate_identity(&mut self) {
        self.list("identity");
    }

    fn commit(&mut self) -> Result<(), SinkError> {
        self.attempt("commit")?;
        self.uncommitted_records = 0;
        Ok(())
    }

    fn end(&mut self) -> Result<(), SinkError> {
        self.attempt("end")
    }

    fn reopen(&mut self) -> Result<(), SinkError> {
        self.attempt("reopen")
    }

    fn salvage(&mut self) -> u64 {
        self.list("salvage");
        self.uncommitted_records
    }

    fn begin_section(&mut self) {}

    fn copy_section(&self, _: &Folder, end: SectionEnd, _: &dyn Fn()) -> Result<Tally, FileError> {
        Ok(end.tally)
    }
}

/// Records a window with one gap and one record, and opens another. Returns the sink's calls.
fn record_a_window(failing_call: Option<&'static str>) -> (Output, String) {
    let root = tempfile::tempdir().unwrap();
    let variables = |name: &str| (name == "SKPROF_SLOT_KIB").then(|| "64".into());
    let shared = Shared::new(
        Settings::read(&variables).unwrap().unwrap(),
        Folder::claim(root.path(), b"").unwrap(),
        Arc::default(),
        Log(Arc::new(|_, _| {})),
        Box::leak(Box::default()),
    );
    let calls = Arc::<Mutex<Vec<String>>>::default();
    let sink = ListingSink { calls: calls.clone(), failing_call, uncommitted_records: 0 };
    let device = DeviceInfo::default();
    let mut output = Output::new(Arc::new(shared), Chip::Arch2201, &device, Box::new(sink));
    let record = made_up::record(0, 1, 2);
    output.open_window();
    output.lose(record.core, GapCause::Recycled, None);
    output.deliver(&[record]);
    output.finish();
    output.deliver(&[record]);
    output.open_window();
    let calls = calls.lock().unwrap().join(" ");
    (output, calls)
}

#[test]
fn a_sink_gets_a_gap_before_the_records_after_it_and_nothing_between_windows() {
    let (output, calls) = record_a_window(None);
    assert_eq!(calls, "Recycled records window:0 commit window:1 commit end reopen");
    assert!(output.is_open());
}

#[test]
fn a_sink_that_fails_is_told_of_the_loss_and_then_left_alone() {
    for (call, records_kept) in [("records", 0), ("commit", 0), ("end", 1), ("reopen", 1)] {
        let (output, calls) = record_a_window(Some(call));
        assert!(calls.ends_with(&format!("{call} salvage WriteFailed end")), "{calls}");
        assert!(output.check().is_err() && !output.is_open());
        assert_eq!(output.records(), records_kept);
        assert_eq!(output.tally().closed, call != "end");
    }
}
