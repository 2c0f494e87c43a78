//! The real recorder on a simulated machine, for the demo, tests and benchmarks.

use std::sync::Arc;

use skprof_sim::{Cores, Event, Kernel, Launch, Machine, Visibility, Workload};
use zerocopy::IntoBytes;

use super::{Log, Node, Recorder, Registry, Settings, register};
use crate::error::{Error, ErrorKind};

/// A machine and the recorder of its process.
pub struct SimulatedHost {
    /// The simulated runtime.
    pub machine: Arc<Machine>,
    /// The recorder.
    pub recorder: Arc<Recorder>,
}

/// A workload's graphs, built for one device.
pub struct BuiltGraphs {
    /// The device's cores.
    pub cores: Cores,
    /// Each superkernel's patched args, by model and position.
    pub args: Vec<Vec<Vec<u64>>>,
}

impl SimulatedHost {
    /// Starts a recorder as if the environment held these variables and no others.
    pub fn start(
        machine: Arc<Machine>,
        variables: &[(&str, &std::ffi::OsStr)],
        log: Log,
    ) -> Result<Self, Error> {
        let settings = Settings::read(&|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into())
        })?;
        let settings =
            settings.ok_or_else(|| Error::new(ErrorKind::Disabled, "the slot size is 0"))?;
        // A gate of its own keeps this recorder's host events apart from any other's.
        let recorder = Recorder::start(
            settings,
            machine.clone(),
            Arc::<Registry>::default(),
            log,
            Box::leak(Box::default()),
        )?;
        Ok(Self { machine, recorder })
    }

    /// Opens a device and does for each superkernel what the graph compiler does.
    pub fn build(
        &self,
        device: i32,
        workload: &Workload,
        kernel: Kernel,
        visibility: Visibility,
    ) -> Result<BuiltGraphs, Error> {
        self.machine.set_device(device).map_err(|code| {
            Error::new(ErrorKind::NoDevice, format!("there is no device {device} (error {code})"))
        })?;
        let shared = &self.recorder.shared;
        let args = compile(workload, |identity, nodes, args| {
            register(
                &shared.registry,
                Some(&self.recorder),
                &shared.log,
                identity,
                nodes,
                Some(args),
            )
        })?;
        Ok(BuiltGraphs { cores: Cores::new(self.machine.clone(), kernel, visibility), args })
    }
}

/// Hands each superkernel to `register` as the graph compiler would, with its model id, scope id
/// and name. Returns their args by model and position.
fn compile(
    workload: &Workload,
    mut register: impl FnMut((&[u8], u16, &[u8]), &[Node], &mut [u8]) -> Result<(), Error>,
) -> Result<Vec<Vec<Vec<u64>>>, Error> {
    let mut args_by_model = Vec::new();
    for graph in workload.graphs().iter() {
        let mut args_by_position = Vec::new();
        for superkernel in &graph.superkernels {
            let blobs: Vec<_> = superkernel
                .nodes
                .iter()
                .map(|node| node.as_ref().map(|node| node.shape_blob()).unwrap_or_default())
                .collect();
            let mut nodes = Vec::new();
            for (node, blob) in superkernel.nodes.iter().zip(&blobs) {
                if let Some(node) = node
                    && let Some(kernel_type) =
                        skprof_formats::data::kernel_type(node.kernel_type.into())
                {
                    let kernel = Node::kernel(&node.name, node.num_blocks())
                        .kernel_type(kernel_type)
                        .stream_id(node.stream_id())
                        .shape_blob(blob);
                    nodes.push(kernel);
                } else {
                    nodes.push(Node::other());
                }
            }
            let identity = (graph.id.as_bytes(), superkernel.id, superkernel.name.as_bytes());
            let mut args = superkernel.device_args();
            register(identity, &nodes, args.as_mut_bytes())?;
            args_by_position.push(args);
        }
        args_by_model.push(args_by_position);
    }
    Ok(args_by_model)
}

impl BuiltGraphs {
    /// Runs a launch, and tells `stored` of each event that is not known to be dropped.
    pub fn run(&mut self, launch: &Launch, stored: impl FnMut(&Event)) {
        self.cores.run(
            self.args[launch.model][launch.position].as_mut_bytes(),
            &launch.events,
            stored,
        );
    }
}
