//! The functions that the graph compiler calls while it fuses.
#![allow(unsafe_code, reason = "C functions")]
#![allow(non_snake_case, reason = "CANN's names")]

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use skprof_acl_sys::task::{self, Params};
use skprof_formats::data::GraphTaskKind;

use super::forward::real;
use super::{compile, guarded};
use crate::device::Handle;
use crate::os::LoadedObject;

/// The args of a whole model in one scope have a few MiB.
const MOST_ARGS_BYTES: usize = 1 << 30;

/// Passes the return address to [`get_id`] as a third argument, which stable Rust cannot read.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn aclmdlRIGetId(model: Handle, id: *mut u32) -> i32 {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("mov rdx, [rsp]", "jmp {}", sym get_id);
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("mov x2, x30", "b {}", sym get_id);
}

unsafe extern "C-unwind" fn get_id(model: Handle, id: *mut u32, caller: *const c_void) -> i32 {
    let status = real!(aclmdlRIGetId(model: Handle, id: *mut u32))(model, id);
    guarded(|| {
        // torch_npu asks too, but only the compiler's call begins a compile.
        if status == 0 && LoadedObject::holds(caller, c"libascendsk", c"aclskOptimize") {
            // SAFETY: the runtime has just written it.
            compile::begin(model, unsafe { id.read() });
        }
    });
    status
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclrtBinaryGetFunction(
    binary: Handle,
    name: *const c_char,
    function: *mut Handle,
) -> i32 {
    let get =
        real!(aclrtBinaryGetFunction(binary: Handle, name: *const c_char, function: *mut Handle));
    if name.is_null() || function.is_null() {
        return get(binary, name, function);
    }
    // SAFETY: the caller gives a C string.
    let asked = unsafe { CStr::from_ptr(name) };
    let twin = guarded(|| compile::recording_twin(asked));
    let twin = twin.filter(|twin| get(binary, twin.as_ptr(), function) == 0);
    let status = if twin.is_some() { 0 } else { get(binary, name, function) };
    if status == 0 {
        // SAFETY: the runtime has just written it.
        let function = unsafe { function.read() };
        guarded(|| compile::note_entry(function, twin.as_deref().unwrap_or(asked)));
    }
    status
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclmdlRITaskSetParams(task: Handle, params: *mut Params) -> i32 {
    let set = real!(aclmdlRITaskSetParams(task: Handle, params: *mut Params));
    if !params.is_null() {
        // SAFETY: the caller gives whole params.
        let given = unsafe { params.read_unaligned() };
        guarded(|| inspect(task, &given));
    }
    set(task, params)
}

fn inspect(task: Handle, params: &Params) {
    match params.task_type {
        task::VALUE_WRITE => compile::note_value(task, GraphTaskKind::ValueWrite, params.subject),
        task::VALUE_WAIT => compile::note_value(task, GraphTaskKind::ValueWait, params.subject),
        task::KERNEL if params.is_host_args != 0 => {
            let Some(entry) = compile::superkernel_entry(params.subject) else { return };
            let args = if params.args == 0 || params.args_size > MOST_ARGS_BYTES {
                &mut []
            } else {
                let address = ptr::with_exposed_provenance_mut(params.args);
                // SAFETY: a superkernel's host args are that many bytes of the compiler's own heap.
                unsafe { std::slice::from_raw_parts_mut(address, params.args_size) }
            };
            compile::set_superkernel(task, entry, args);
        }
        _ => {}
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclmdlRITaskDisable(task: Handle) -> i32 {
    let status = real!(aclmdlRITaskDisable(task: Handle))(task);
    if status == 0 {
        guarded(|| compile::note_removed(task));
    }
    status
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclmdlRIUpdate(model: Handle) -> i32 {
    let status = real!(aclmdlRIUpdate(model: Handle))(model);
    guarded(|| compile::finish(model));
    status
}
