//! Why a superkernel records nothing.

use serde::{Deserialize, Serialize};

/// Why a superkernel was built with recording off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnrecordedCause {
    /// It was built before the recording began.
    BuiltEarlier,
    /// It has an entry that was compiled at run time, which never records.
    ConstantCodegen,
    /// Its device args have a layout that skprof does not know.
    UnknownArgs,
    /// Another recorder, such as CANN's own, has it.
    OtherRecorder,
    /// CANN has no recording twin of its entry.
    NoRecordingEntry,
    /// The preload did not see the graph compiler begin, and so cannot name it.
    UnseenCompile,
    /// Its device could not be given a buffer.
    NoBuffer,
    /// skprof hit a bug while it enabled it.
    Bug,
    /// A cause of a later release.
    #[serde(other)]
    Other,
}

impl UnrecordedCause {
    /// The cause and its remedy, to follow "superkernels are left unrecorded:".
    pub fn explanation(self) -> &'static str {
        match self {
            Self::BuiltEarlier => {
                "they were built before the recording began; call skprof_init first"
            }
            Self::ConstantCodegen => {
                "they have constant-codegen entries, which never record; unset SK_CONSTANT and \
                 turn that fusion option off"
            }
            Self::UnknownArgs => {
                "their device args have an unknown layout; use CANN 9.1.0 or later, or upgrade skprof"
            }
            Self::OtherRecorder => {
                "the application started the stock recorder itself, which has them; stop it from \
                 setting ASCEND_PROF_SK_ON"
            }
            Self::NoRecordingEntry => {
                "this CANN has no recording entry (_dump_profiling) for them; run `skprof doctor`"
            }
            Self::UnseenCompile => {
                "the graph compiler was not seen to call aclmdlRIGetId; put skprof first in \
                 LD_PRELOAD, and use CANN 9.1.0 or later"
            }
            Self::NoBuffer => "their device got no buffer; the process's log says why",
            Self::Bug => "skprof has hit a bug; report it, with its message on standard error",
            Self::Other => "a later skprof knows why; upgrade skprof",
        }
    }
}
