//! CANN's profiler: its start and stop commands, its folder and its table of strings.
#![allow(unsafe_code, reason = "calls to CANN")]

use std::ffi::{CStr, OsString, c_char, c_void};
use std::os::unix::ffi::OsStringExt;
use std::panic::catch_unwind;
use std::path::PathBuf;
use std::sync::Mutex;

use skprof_acl_sys::{self as sys, Library, MsprofCommandHandle};
use skprof_formats::shape::Strings;

use crate::os::lock;

/// What a start or a stop applies to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    /// The kinds of data that the profiler collects.
    pub bits: u64,
    /// Logical device ids; none means all.
    pub devices: Vec<i32>,
}

/// What the profiler tells its modules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProfilerCommand {
    /// Comes before each real start.
    Init,
    /// A run begins, or a model is subscribed to.
    Start(Switch),
    /// A run or a subscription ends.
    Stop(Switch),
    /// The profiler is done.
    Finalize,
}

/// Receives the commands. The profiler's callback has no user data and cannot be removed.
pub trait Listener {
    /// Called on the thread that caused the command, or on one with no context.
    fn command(command: ProfilerCommand);
}

/// The loaded `libprofapi.so`.
pub struct Msprof {
    library: Library,
    /// Its strings are in one buffer that the next call overwrites.
    turn: Mutex<()>,
}

impl Msprof {
    /// Opens the library.
    pub fn load() -> Result<Self, String> {
        let library = Library::open(sys::MSPROF)
            .map_err(|error| format!("cannot load the profiler's library: {error}"))?;
        Ok(Self { library, turn: Mutex::new(()) })
    }

    /// The name or path that opened the library.
    #[cfg(feature = "cli")]
    pub fn library_path(&self) -> &std::path::Path {
        &self.library.path
    }

    /// Each function, whether it was found, and what is lost without it.
    #[cfg(feature = "cli")]
    pub fn functions(&self) -> impl Iterator<Item = (&'static str, bool, Option<&'static str>)> {
        super::functions!(self.library.symbols;
            MsprofRegisterCallback: Some("profiler runs are not followed"),
            MsprofGetPath: Some("profiler runs get no files"),
            MsprofStr2Id: Some("shape blobs have no name ids"),
            MsprofId2Str: Some("shape blobs have no attributes")
        )
        .into_iter()
    }

    /// Registers for commands, and says whether that worked.
    pub fn listen<L: Listener>(&self) -> bool {
        unsafe extern "C" fn callback<L: Listener>(kind: u32, data: *mut c_void, len: u32) -> i32 {
            if kind != sys::MSPROF_SWITCH
                || data.is_null()
                || (len as usize) < size_of::<MsprofCommandHandle>()
            {
                return 0;
            }
            // SAFETY: the data is a handle of that length. It may be shared, so it is read once.
            let handle = unsafe { data.cast::<MsprofCommandHandle>().read_unaligned() };
            let _ = catch_unwind(|| {
                let devices = handle
                    .devIdList
                    .iter()
                    .take(handle.devNums as usize)
                    .map(|&id| id as i32)
                    .collect();
                let switch = Switch { bits: handle.profSwitch, devices };
                match handle.type_ {
                    0 => L::command(ProfilerCommand::Init),
                    1 => L::command(ProfilerCommand::Start(switch)),
                    2 => L::command(ProfilerCommand::Stop(switch)),
                    3 => L::command(ProfilerCommand::Finalize),
                    _ => {}
                }
            });
            0
        }
        let register = self.library.symbols.MsprofRegisterCallback.as_ref();
        // SAFETY: the signature is CANN's, and our code is never unloaded.
        register
            .is_ok_and(|register| unsafe { register(sys::MSPROF_MODULE, Some(callback::<L>)) } == 0)
    }

    /// The folder of the latest run; empty if there is none.
    pub fn path(&self) -> PathBuf {
        let function = self.library.symbols.MsprofGetPath.as_ref();
        // SAFETY: the signature is CANN's.
        OsString::from_vec(self.copy(|| function.ok().map(|function| unsafe { function() }))).into()
    }

    fn copy(&self, call: impl FnOnce() -> Option<*mut c_char>) -> Vec<u8> {
        let _turn = lock(&self.turn);
        let text = call().filter(|text| !text.is_null());
        // SAFETY: the library's string lasts until its next call, and ours take turns.
        text.map(|text| unsafe { CStr::from_ptr(text) }.to_bytes().to_vec()).unwrap_or_default()
    }
}

/// The profiler's table of strings. Without the library nobody reads the ids, which are then 0.
pub struct ProfilerStrings<'a>(pub Option<&'a Msprof>);

impl Strings for ProfilerStrings<'_> {
    fn id(&self, text: &[u8]) -> u64 {
        let function = self.0.and_then(|msprof| msprof.library.symbols.MsprofStr2Id.as_ref().ok());
        let terminated = [text, b"\0"].concat();
        // SAFETY: the signature is CANN's, and the text has that length.
        function.map_or(0, |function| unsafe { function(terminated.as_ptr().cast(), text.len()) })
    }

    fn text(&self, id: u64) -> Vec<u8> {
        let Some(msprof) = self.0 else { return Vec::new() };
        let function = msprof.library.symbols.MsprofId2Str.as_ref();
        // SAFETY: the signature is CANN's.
        msprof.copy(|| function.ok().map(|function| unsafe { function(id) }))
    }
}
