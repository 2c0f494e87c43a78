//! What the host tells the judge: a line for the start, for each step and for the ending.

/// One line.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Report {
    /// The step returned no error.
    pub succeeded: bool,
    /// Device 1's launches whose records were all in memory before the step began.
    pub settled_before: usize,
    /// Device 1's launches that had begun by the time that it ended.
    pub begun_after: usize,
    /// A bit for each of device 0's superkernels that a failed set-up has left disabled, by model
    /// and then position.
    pub disabled: u32,
    /// When the step ended, by the clock of a snapshot's reason.
    pub ended_ns: u64,
}

/// The lines of a host's output. One that was killed may have left half a line.
pub fn parse(output: &[u8]) -> Vec<Report> {
    serde_json::Deserializer::from_slice(output).into_iter().map_while(Result::ok).collect()
}
