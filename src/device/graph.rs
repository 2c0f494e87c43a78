//! The ACL calls that read a captured graph.
#![allow(unsafe_code, reason = "calls to CANN")]

use std::ffi::{CStr, c_void};
use std::ptr;

use skprof_acl_sys::{CAPTURE_RELAXED, task};

use super::acl::{call, handle};
use super::{Acl, DeviceError, DeviceResult, Driver};

/// The compiler itself allows 256.
const NAME_BYTES: usize = 1024;
/// A blob has at most 800 tensors, in 35 KiB.
const MOST_BLOB_BYTES: usize = 1 << 20;

/// A handle of a model, a stream, a task or a function.
pub type Handle = u64;

/// One task, with a copy of its shape blob, which the runtime frees when the task changes.
#[derive(Default)]
pub struct TaskInfo {
    /// Its place in the whole graph.
    pub sequence: u32,
    /// Its params; all zero if it is of a type that has none.
    pub params: task::Params,
    /// Its blob; empty if it has none.
    pub blob: Vec<u8>,
}

/// Asks first for the count and then for the handles.
fn list(ask: impl Fn(*mut *mut c_void, &mut u32) -> DeviceResult) -> DeviceResult<Vec<Handle>> {
    let mut count = 0;
    ask(ptr::null_mut(), &mut count)?;
    let mut handles = vec![ptr::null_mut(); count as usize];
    if count > 0 {
        ask(handles.as_mut_ptr(), &mut count)?;
    }
    handles.truncate(count as usize);
    Ok(handles.into_iter().map(|it| it.expose_provenance() as Handle).collect())
}

impl Acl {
    /// A model's streams.
    pub fn streams_of(&self, model: Handle) -> DeviceResult<Vec<Handle>> {
        list(|streams, count| call!(self.aclmdlRIGetStreams(handle(model), streams, count)))
    }

    /// The tasks of one of them, in order.
    pub fn tasks_of(&self, stream: Handle) -> DeviceResult<Vec<Handle>> {
        list(|tasks, count| call!(self.aclmdlRIGetTasksByStream(handle(stream), tasks, count)))
    }

    /// A stream's id.
    pub fn stream_id(&self, stream: Handle) -> DeviceResult<u32> {
        let mut id = 0;
        call!(self.aclrtStreamGetId(handle(stream), &mut id)).map(|()| id.cast_unsigned())
    }

    /// Reads a task.
    pub fn task(&self, task: Handle) -> DeviceResult<TaskInfo> {
        let mut info = TaskInfo::default();
        let mut task_type = task::DEFAULT;
        call!(self.aclmdlRITaskGetSeqId(handle(task), &mut info.sequence))?;
        call!(self.aclmdlRITaskGetType(handle(task), &mut task_type))?;
        if !(task::KERNEL..=task::VALUE_WAIT).contains(&task_type) {
            return Ok(info);
        }
        call!(self.aclmdlRITaskGetParams(handle(task), (&raw mut info.params).cast()))?;
        info.params.task_type = task_type;
        let task::Params { blob, blob_size, .. } = info.params;
        if task_type == task::KERNEL && blob != 0 && blob_size <= MOST_BLOB_BYTES {
            let blob = ptr::with_exposed_provenance(blob);
            // SAFETY: the runtime keeps that many bytes there until the task changes, and only the
            // compile that is waiting for us changes it.
            info.blob = unsafe { std::slice::from_raw_parts(blob, blob_size) }.into();
        }
        Ok(info)
    }

    /// A kernel's name.
    pub fn function_name(&self, function: Handle) -> DeviceResult<Vec<u8>> {
        let mut name = [0u8; NAME_BYTES];
        let size = NAME_BYTES as u32 - 1;
        call!(self.aclrtGetFunctionName(handle(function), size, name.as_mut_ptr().cast()))?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_bytes().into())
    }

    /// Reads a C string from `len` bytes of device memory, even while a graph is being captured.
    pub fn read_text(&self, address: u64, len: usize) -> DeviceResult<Vec<u8>> {
        let mut text = vec![0; len];
        let old_mode = self.exchange_capture_mode(CAPTURE_RELAXED);
        let read = self.read(address, &mut text);
        if let Ok(mode) = old_mode {
            // Nothing more can be done if the runtime refuses to undo what it allowed.
            let _ = self.exchange_capture_mode(mode);
        }
        text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(len));
        read.map(|()| text)
    }
}
