//! Kernel functions and the binaries that hold them.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char};

use skprof_sim::{AclResult, code};

use crate::driver::with_driver;
use crate::{answer, failures, status};

const FIRST_HANDLE: u64 = 0x65 << 40;
/// The binary of the stock entries. Every other function has one to itself, after this.
const ENTRY_BINARY: u64 = 0x66 << 40;
const FIRST_CODE: u64 = 0x1200_0000_0000;
/// Between the handles, the binaries and the code of consecutive functions.
const STRIDE: u64 = 0x1000;
/// CANN's code for a function whose cores are not known.
const NO_KERNEL_TYPE: u8 = 255;

/// The cores that an entry runs on.
#[derive(Clone, Copy)]
pub struct Layout {
    pub cubes_per_block: usize,
    pub vectors_per_block: usize,
}

impl Layout {
    fn named(name: &str) -> Option<Self> {
        let (cubes_per_block, vectors_per_block) = match name {
            "aic" => (1, 0),
            "aiv" => (0, 1),
            "mix11" => (1, 1),
            "mix12" => (1, 2),
            _ => return None,
        };
        Some(Self { cubes_per_block, vectors_per_block })
    }
}

#[derive(Clone, Copy)]
pub enum Body {
    /// An application's kernel. With no duration it is a marker, which computes nothing.
    Kernel { kernel_type: u8, duration_ns: u64 },
    /// A superkernel's entry, which runs the queues in its args.
    Entry { layout: Layout, records: bool },
}

pub struct Function {
    pub name: CString,
    pub body: Body,
    binary: u64,
    code: u64,
}

#[derive(Default)]
pub struct Functions {
    all: Vec<Function>,
    positions: HashMap<u64, usize>,
    /// Handles by binary and name.
    symbols: HashMap<(u64, CString), u64>,
}

/// The stock entry of that name, if the binary has one.
fn stock_entry(name: &str) -> Option<Body> {
    let name = name.strip_prefix("sk_entry_")?;
    let (layout, mut suffixes) = name.split_at(name.find('_').unwrap_or(name.len()));
    for suffix in ["_debug", "_dump_profiling", "_op_trace", "_early_start", "_simt"] {
        suffixes = suffixes.strip_prefix(suffix).unwrap_or(suffixes);
    }
    let records = name.contains("_dump_profiling");
    let left_out = records && std::env::var("STANDIN_NO_RECORDING_ENTRY").as_deref() == Ok("1");
    if left_out || !suffixes.is_empty() {
        return None;
    }
    Some(Body::Entry { layout: Layout::named(layout)?, records })
}

impl Functions {
    /// Adds a function in a binary of its own, or in the given one.
    fn add(&mut self, name: &CStr, body: Body, binary: Option<u64>) -> u64 {
        let offset = self.all.len() as u64 * STRIDE;
        let handle = FIRST_HANDLE + offset;
        let binary = binary.unwrap_or(ENTRY_BINARY + STRIDE + offset);
        self.positions.insert(handle, self.all.len());
        self.symbols.insert((binary, name.into()), handle);
        self.all.push(Function { name: name.into(), body, binary, code: FIRST_CODE + offset });
        handle
    }

    /// Makes a handle of the caller's choice mean a kernel of that name, which computes nothing.
    pub fn adopt(&mut self, handle: u64, name: &CStr) {
        let own =
            self.add(name, Body::Kernel { kernel_type: NO_KERNEL_TYPE, duration_ns: 0 }, None);
        self.positions.insert(handle, self.positions[&own]);
    }

    pub fn get(&self, handle: u64) -> AclResult<&Function> {
        let position = self.positions.get(&handle).ok_or(code::BAD_PARAMETER)?;
        Ok(&self.all[*position])
    }

    /// The function whose code is at that device address.
    pub fn at_code(&self, address: u64) -> Option<&Function> {
        self.all.get((address.checked_sub(FIRST_CODE)? / STRIDE) as usize)
    }

    fn look_up(&mut self, binary: u64, name: &CStr) -> AclResult<u64> {
        if let Some(&handle) = self.symbols.get(&(binary, name.into())) {
            return Ok(handle);
        }
        if binary != ENTRY_BINARY {
            return Err(code::BAD_PARAMETER);
        }
        let body = stock_entry(&name.to_string_lossy()).ok_or(code::BAD_PARAMETER)?;
        Ok(self.add(name, body, Some(ENTRY_BINARY)))
    }
}

/// Copies a name out, whole or not at all.
pub unsafe fn copy_name(name: &CStr, into: *mut c_char, room: usize) -> AclResult {
    let len = name.count_bytes() + 1;
    if into.is_null() || len > room {
        return Err(code::BAD_PARAMETER);
    }
    // SAFETY: the caller's buffer has `room` bytes.
    unsafe { into.copy_from_nonoverlapping(name.as_ptr(), len) };
    Ok(())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtGetFunctionName(function: u64, room: u32, name: *mut c_char) -> i32 {
    status(with_driver(|driver| {
        failures::admit("aclrtGetFunctionName")?;
        let function = driver.functions.get(function)?;
        // SAFETY: the caller's.
        unsafe { copy_name(&function.name, name, room as usize) }
    }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtBinaryGetFunction(
    binary: u64,
    name: *const c_char,
    function: *mut u64,
) -> i32 {
    if name.is_null() {
        return code::BAD_PARAMETER;
    }
    // SAFETY: the caller gives a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let found = with_driver(|driver| driver.functions.look_up(binary, name));
    // SAFETY: the caller's.
    unsafe { answer(function, found) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtFunctionGetBinary(function: u64, binary: *mut u64) -> i32 {
    let found = with_driver(|driver| Ok(driver.functions.get(function)?.binary));
    // SAFETY: the caller's.
    unsafe { answer(binary, found) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_make_kernel(
    name: *const c_char,
    kernel_type: u8,
    duration_ns: u64,
    function: *mut u64,
) -> i32 {
    // SAFETY: the caller gives a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let body = Body::Kernel { kernel_type, duration_ns };
    let made = with_driver(|driver| Ok(driver.functions.add(name, body, None)));
    // SAFETY: the caller's.
    unsafe { answer(function, made) }
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_describe_kernel(
    function: u64,
    type_out: &mut u8,
    code_out: &mut u64,
) -> i32 {
    status(with_driver(|driver| {
        let function = driver.functions.get(function)?;
        *type_out = match function.body {
            Body::Kernel { kernel_type, .. } => kernel_type,
            Body::Entry { .. } => NO_KERNEL_TYPE,
        };
        *code_out = function.code;
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_entry_binary() -> u64 {
    ENTRY_BINARY
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_make_constant_entry(
    name: *const c_char,
    layout: *const c_char,
    binary: *mut u64,
) -> i32 {
    // SAFETY: the caller gives two C strings.
    let (name, layout) = unsafe { (CStr::from_ptr(name), CStr::from_ptr(layout)) };
    let made = with_driver(|driver| {
        let layout = Layout::named(&layout.to_string_lossy()).ok_or(code::BAD_PARAMETER)?;
        let function = driver.functions.add(name, Body::Entry { layout, records: false }, None);
        Ok(driver.functions.get(function)?.binary)
    });
    // SAFETY: the caller's.
    unsafe { answer(binary, made) }
}
