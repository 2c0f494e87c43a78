//! A Rust host on the stand-in CANN libraries, for the campaign and the benchmarks.
//!
//! Each of them starts itself again as the host, since a process has only one recorder.
#![allow(unsafe_code, reason = "calls to the stand-ins")]
#![allow(dead_code, reason = "each of the two programs uses a part")]

use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use skprof::Node;
use skprof_formats::data::kernel_type;
use skprof_kernel_abi::DeviceArgs;
use skprof_sim::{Event, Graph, Launch, Schedule, Superkernel, Workload};
use zerocopy::IntoBytes;

/// A function of a stand-in, which is loaded as skprof loads it, so that both get the same copy.
fn address_of(library: &CStr, function: &str) -> usize {
    let function = CString::new(function).unwrap();
    // SAFETY: both names are C strings.
    let address = unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_NOW);
        libc::dlsym(library, function.as_ptr())
    };
    assert!(!address.is_null(), "the stand-ins must be in LD_LIBRARY_PATH");
    address as usize
}

/// Declares functions of a stand-in. Each is looked up at its first call.
macro_rules! standin {
    ($library:literal: $(fn $function:ident($($name:ident: $type:ty),*) $(-> $result:ty)?;)+) => {$(
        #[allow(non_snake_case, reason = "CANN's names")]
        fn $function($($name: $type),*) $(-> $result)? {
            type Function = extern "C" fn($($type),*) $(-> $result)?;
            static ADDRESS: LazyLock<usize> =
                LazyLock::new(|| address_of($library, stringify!($function)));
            // SAFETY: each declaration below has the stand-in's signature.
            let function = unsafe { std::mem::transmute::<usize, Function>(*ADDRESS) };
            function($($name),*)
        }
    )+};
}

standin! { c"libacl_rt.so":
    fn aclrtSetDevice(device: i32) -> i32;
    fn aclrtResetDeviceForce(device: i32) -> i32;
    fn aclrtCreateContext(context: &mut u64, device: i32) -> i32;
    fn aclrtSetCurrentContext(context: u64) -> i32;
    fn aclrtDestroyContext(context: u64) -> i32;
    fn aclFinalize() -> i32;
    fn standin_set_capturing(capturing: i32);
    fn standin_set_faults(fail_per_mille: u32, delay_per_mille: u32, delay_us: u64, seed: u64);
    fn standin_fail_task(device: i32, code: u32, args: usize, args_size: u32, core: i32);
    fn standin_read_bytes() -> u64;
    fn standin_cores_new(uses_header: bool, late_seed: Option<&u64>) -> usize;
    fn standin_cores_run(
        cores: usize,
        args: *mut u8,
        args_size: usize,
        events: *const Event,
        count: usize,
        settle: bool
    );
}

standin! { c"libprofapi.so":
    fn standin_profiler_start(path: *const c_char, devices: *const i32, count: usize);
    fn standin_profiler_stop();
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
    assert_eq!(aclrtSetDevice(device), 0);
}

pub fn reset_device(device: i32) {
    assert_eq!(aclrtResetDeviceForce(device), 0);
}

/// Makes an explicit context, and binds it.
pub fn create_context(device: i32) -> u64 {
    let mut context = 0;
    assert_eq!(aclrtCreateContext(&mut context, device), 0);
    context
}

pub fn bind_context(context: u64) {
    assert_eq!(aclrtSetCurrentContext(context), 0);
}

pub fn destroy_context(context: u64) {
    assert_eq!(aclrtDestroyContext(context), 0);
}

pub fn finalize() {
    assert_eq!(aclFinalize(), 0);
}

pub fn set_capturing(capturing: bool) {
    standin_set_capturing(capturing.into());
}

pub fn set_faults(fail_per_mille: u32, delay_per_mille: u32, delay_us: u64, seed: u64) {
    standin_set_faults(fail_per_mille, delay_per_mille, delay_us, seed);
}

/// Runs the callbacks for a failed task, of which the runtime knows nothing more.
pub fn fail_task(device: i32, code: u32) {
    standin_fail_task(device, code, 0, 0, -1);
}

pub fn read_bytes() -> u64 {
    standin_read_bytes()
}

pub fn start_profiler(folder: &Path, devices: &[i32]) {
    let path = CString::new(folder.as_os_str().as_encoded_bytes()).unwrap();
    standin_profiler_start(path.as_ptr(), devices.as_ptr(), devices.len());
}

pub fn stop_profiler() {
    standin_profiler_stop();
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
    let mut args = superkernel.device_args();
    register_with(model_id, superkernel, Some(args.as_mut_bytes()));
    args
}

/// Registers only its names, which needs no device.
pub fn register_names(model_id: &str, superkernel: &Superkernel) {
    register_with(model_id, superkernel, None);
}

fn register_with(model_id: &str, superkernel: &Superkernel, args: Option<&mut [u8]>) {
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
    let Superkernel { id, name, .. } = superkernel;
    skprof::register_superkernel(model_id, *id, name, &nodes, args).unwrap();
}

/// A device that runs a workload.
pub struct Device {
    id: i32,
    workload: Workload,
    /// The address of the stand-in's simulated cores.
    cores: usize,
    args: Vec<Vec<Vec<u64>>>,
    pub schedule: Schedule,
}

impl Device {
    /// Opens the device and builds the graphs. A `late_seed` reorders write-backs.
    pub fn new(id: i32, workload: &Workload, late_seed: Option<u64>) -> Self {
        set_device(id);
        Self::on_current_context(id, workload, late_seed)
    }

    /// The same, where the calling thread has a context of the device already.
    pub fn on_current_context(id: i32, workload: &Workload, late_seed: Option<u64>) -> Self {
        let uses_header = std::env::var("SKPROF_BUFFER").is_ok_and(|mode| mode == "ring");
        let cores = standin_cores_new(uses_header, late_seed.as_ref());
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

    /// Destroys its only graph, and captures it again under another id.
    pub fn capture_again(&mut self, old_id: &str, new_id: &str) {
        skprof::release_model(old_id).unwrap();
        let superkernels = &self.workload.graphs()[0].superkernels;
        self.args = vec![superkernels.iter().map(|it| register(new_id, it)).collect()];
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
        let args = self.args[launch.model][launch.position].as_mut_bytes();
        let events = &launch.events;
        standin_cores_run(
            self.cores,
            args.as_mut_ptr(),
            args.len(),
            events.as_ptr(),
            events.len(),
            settle,
        );
    }

    /// Runs launches at `speed` times their real rate, and returns the launches and records.
    pub fn run_paced(&mut self, speed: f64, duration: Duration) -> (u64, u64) {
        let began = Instant::now();
        let mut first_start_ns = None;
        let mut launches = 0;
        let mut records = 0;
        loop {
            let launch = self.schedule.next().unwrap();
            let first_start_ns = *first_start_ns.get_or_insert(launch.start_ns);
            let due = Duration::from_nanos(launch.end_ns - first_start_ns).div_f64(speed);
            std::thread::sleep(due.saturating_sub(began.elapsed()));
            self.run(&launch, true);
            launches += 1;
            records += launch.events.len() as u64;
            if due >= duration {
                return (launches, records);
            }
        }
    }
}
