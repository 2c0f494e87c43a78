//! A Rust host on the stand-in CANN libraries, for the campaign and the benchmarks.
//!
//! Each of them starts itself again as the host, since a process has only one recorder.
#![allow(unsafe_code, reason = "calls to the stand-ins")]
#![allow(dead_code, reason = "each of the two programs uses a part")]

use std::ffi::{CString, c_void};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use skprof::Node;
use skprof_formats::data::kernel_type;
use skprof_kernel_abi::DeviceArgs;
use skprof_sim::{Event, Graph, Launch, Schedule, Superkernel, Workload};
use zerocopy::IntoBytes;

/// Calls a function of a stand-in. It is loaded as skprof loads it, so both get the same copy.
macro_rules! standin {
    ($library:literal, $function:ident($($argument:expr => $type:ty),*) -> $result:ty) => {{
        static ADDRESS: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
            // SAFETY: both names are C strings.
            let address = unsafe { libc::dlsym(libc::dlopen($library.as_ptr(), libc::RTLD_NOW), concat!(stringify!($function), "\0").as_ptr().cast()) };
            assert!(!address.is_null(), "the stand-ins must be in LD_LIBRARY_PATH");
            address as usize
        });
        // SAFETY: each use below gives the signature that the stand-in has.
        let function = unsafe { std::mem::transmute::<usize, extern "C" fn($($type),*) -> $result>(*ADDRESS) };
        function($($argument),*)
    }};
}

/// This program again, as a host with these `NAME=value` words for settings.
pub fn command(role: &str, folder: &Path, settings: &str) -> Command {
    let program = std::env::current_exe().unwrap();
    let mut command = Command::new(&program);
    command
        .env_clear()
        .env("LD_LIBRARY_PATH", program.parent().unwrap())
        .env("ROLE", role)
        .env("SKPROF_DIR", folder);
    command.envs(settings.split_whitespace().filter_map(|word| word.split_once('=')));
    command
}

pub fn set_device(device: i32) {
    assert_eq!(standin!(c"libacl_rt.so", aclrtSetDevice(device => i32) -> i32), 0);
}

pub fn reset_device(device: i32) {
    assert_eq!(standin!(c"libacl_rt.so", aclrtResetDeviceForce(device => i32) -> i32), 0);
}

/// Makes an explicit context, and binds it.
pub fn create_context(device: i32) -> u64 {
    let mut context = 0;
    assert_eq!(
        standin!(c"libacl_rt.so", aclrtCreateContext(&mut context => *mut u64, device => i32) -> i32),
        0
    );
    context
}

pub fn bind_context(context: u64) {
    assert_eq!(standin!(c"libacl_rt.so", aclrtSetCurrentContext(context => u64) -> i32), 0);
}

pub fn destroy_context(context: u64) {
    assert_eq!(standin!(c"libacl_rt.so", aclrtDestroyContext(context => u64) -> i32), 0);
}

pub fn finalize() {
    assert_eq!(standin!(c"libacl_rt.so", aclFinalize() -> i32), 0);
}

pub fn set_capturing(capturing: bool) {
    standin!(c"libacl_rt.so", standin_set_capturing(capturing.into() => i32) -> ());
}

pub fn set_faults(fail_per_mille: u32, delay_per_mille: u32, delay_us: u64, seed: u64) {
    standin!(c"libacl_rt.so", standin_set_faults(fail_per_mille => u32, delay_per_mille => u32, delay_us => u64, seed => u64) -> ());
}

pub fn read_bytes() -> u64 {
    standin!(c"libacl_rt.so", standin_read_bytes() -> u64)
}

pub fn start_profiler(folder: &Path, devices: &[i32]) {
    let path = CString::new(folder.as_os_str().as_encoded_bytes()).unwrap();
    standin!(c"libprofapi.so", standin_profiler_start(path.as_ptr().cast() => *const u8, devices.as_ptr() => *const i32, devices.len() => usize) -> ());
}

pub fn stop_profiler() {
    standin!(c"libprofapi.so", standin_profiler_stop() -> ());
}

/// A figure in KiB, or a count, from `/proc/self/status`.
pub fn status(field: &str) -> u64 {
    let text = std::fs::read_to_string("/proc/self/status").unwrap();
    text.lines()
        .find_map(|line| {
            line.strip_prefix(field)?.trim_matches([':', ' ', '\t', 'k', 'B']).parse().ok()
        })
        .unwrap()
}

/// Registers a superkernel through the public API, and returns its args.
fn register(model_id: &str, superkernel: &Superkernel) -> Vec<u64> {
    let blob = |node: &Option<skprof_sim::Node>| node.as_ref().map(skprof_sim::Node::shape_blob);
    let blobs: Vec<_> = superkernel.nodes.iter().map(blob).collect();
    let mut nodes = Vec::new();
    for (node, blob) in superkernel.nodes.iter().zip(&blobs) {
        nodes.push(match (node, blob) {
            (Some(node), Some(blob)) => Node::kernel(&node.name, node.num_blocks())
                .kernel_type(kernel_type(node.kernel_type.into()).unwrap())
                .stream_id(node.stream_id())
                .shape_blob(blob),
            _ => Node::other(),
        });
    }
    let mut args = superkernel.device_args();
    let Superkernel { id, name, .. } = superkernel;
    skprof::register_superkernel(model_id, *id, name, &nodes, Some(args.as_mut_bytes())).unwrap();
    args
}

/// A device that runs a workload.
pub struct Device {
    id: i32,
    workload: Workload,
    cores: usize,
    args: Vec<Vec<Vec<u64>>>,
    pub schedule: Schedule,
}

impl Device {
    /// Opens the device and builds the graphs. A `late_seed` other than 0 reorders write-backs.
    pub fn new(id: i32, workload: &Workload, late_seed: u64) -> Self {
        set_device(id);
        Self::on_current_context(id, workload, late_seed)
    }

    /// The same, where the calling thread has a context of the device already.
    pub fn on_current_context(id: i32, workload: &Workload, late_seed: u64) -> Self {
        let header = std::env::var("SKPROF_BUFFER").is_ok_and(|mode| mode == "ring");
        let cores = standin!(c"libacl_rt.so", standin_cores_new(header => bool, late_seed => u64) -> *mut c_void)
            as usize;
        let mut device = Self {
            id,
            workload: workload.clone(),
            cores,
            args: Vec::new(),
            schedule: Schedule::new(workload),
        };
        device.build_on_current_context();
        device
    }

    /// Builds the graphs anew, as after a reset.
    pub fn build(&mut self) {
        set_device(self.id);
        self.build_on_current_context();
    }

    /// The same, where the calling thread has a context of the device already.
    pub fn build_on_current_context(&mut self) {
        let _ = skprof::init();
        let build =
            |graph: &Graph| graph.superkernels.iter().map(|it| register(&graph.id, it)).collect();
        self.args = self.workload.graphs().iter().map(build).collect();
    }

    /// Whether each superkernel records, by model and then position.
    pub fn enabled(&self) -> impl Iterator<Item = bool> {
        self.args
            .iter()
            .flatten()
            .cloned()
            .map(|mut args| DeviceArgs::new(args.as_mut_bytes()).unwrap().config().enabled != 0)
    }

    /// Runs a launch, and then writes the cache back if `settle`.
    pub fn run(&mut self, launch: &Launch, settle: bool) {
        let (args, events) = (&mut self.args[launch.model][launch.position], &launch.events);
        standin!(c"libacl_rt.so", standin_cores_run(self.cores => usize, args.as_mut_ptr() => *mut u64, 8 * args.len() => usize, events.as_ptr() => *const Event, events.len() => usize, settle => bool) -> ());
    }

    /// Runs launches at `speed` times their real rate, and returns the launches and records.
    pub fn run_paced(&mut self, speed: f64, duration: Duration) -> (u64, u64) {
        let (began, mut first_ns, mut totals) = (Instant::now(), None, (0, 0));
        loop {
            let launch = self.schedule.next().unwrap();
            let due =
                Duration::from_nanos(launch.end_ns - *first_ns.get_or_insert(launch.start_ns))
                    .div_f64(speed);
            std::thread::sleep(due.saturating_sub(began.elapsed()));
            self.run(&launch, true);
            totals = (totals.0 + 1, totals.1 + launch.events.len() as u64);
            if due >= duration {
                return totals;
            }
        }
    }
}
