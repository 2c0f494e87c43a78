//! Registers a superkernel: its names always, and its launch if there is a recorder.

use skprof_formats::data::{
    self, KernelType, ModelIndex, Name, NodeId, ScopeId, Superkernel, UnrecordedCause,
};
use skprof_formats::queues;
use skprof_formats::shape::Blob;
use skprof_kernel_abi::queue::Sections;
use skprof_kernel_abi::{ArgsHeader, DeviceArgs, EventConfig, identity_word, tagged_model};
use zerocopy::FromBytes;

use super::{Log, Recorder, Registry};
use crate::error::{Error, ErrorKind};

/// One task of a superkernel. Its id is its position in the list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Node<'a> {
    pub(crate) name: Option<&'a [u8]>,
    pub(crate) num_blocks: u32,
    pub(crate) kernel_type: Option<KernelType>,
    pub(crate) stream_id: Option<u32>,
    pub(crate) shape_blob: &'a [u8],
}

impl<'a> Node<'a> {
    /// A kernel. Its name may be any bytes.
    pub fn kernel(name: &'a (impl AsRef<[u8]> + ?Sized), num_blocks: u32) -> Self {
        Self { name: Some(name.as_ref()), num_blocks, ..Self::default() }
    }

    /// A task that is no kernel, such as a wait.
    pub fn other() -> Self {
        Self::default()
    }

    /// Says which cores the kernel runs on. The trace shows it only together with a stream.
    pub fn kernel_type(self, kernel_type: KernelType) -> Self {
        Self { kernel_type: Some(kernel_type), ..self }
    }

    /// Says which stream the kernel was on before fusion.
    pub fn stream_id(self, stream_id: u32) -> Self {
        Self { stream_id: Some(stream_id), ..self }
    }

    /// Gives the kernel's shape blob, from which its shapes and data types are kept.
    pub fn shape_blob(self, shape_blob: &'a [u8]) -> Self {
        Self { shape_blob, ..self }
    }
}

/// Stores the names, writes the identity word, and enables or disables the launch.
///
/// A failure of profiling leaves the launch disabled and is logged once. Only the caller's own
/// mistakes are errors: args that cannot be patched, or a thread with no device.
pub fn register(
    registry: &Registry,
    recorder: Option<&Recorder>,
    log: &Log,
    (model_id, scope_id, name): (&[u8], u16, &[u8]),
    nodes: &[Node],
    args: Option<&mut [u8]>,
) -> Result<(), Error> {
    let Some(args) = args else {
        register_names(registry, log, (model_id, scope_id, name), nodes, None);
        return Ok(());
    };
    let superkernel = describe(log, (scope_id, name), nodes, sections_in(args).as_ref());
    let model = registry.model_index(&Name::new(model_id));
    let model_in_records = model.map(|model| registry.register_for_records(model, superkernel));

    let mut args = match DeviceArgs::new(args) {
        Ok(args) => args,
        Err(error) => {
            let error = Error::new(ErrorKind::BadDeviceArgs, error);
            if let Some(recorder) = recorder {
                recorder.leave_disabled(UnrecordedCause::UnknownArgs, &error);
            }
            return Err(error);
        }
    };
    let config = match recorder {
        Some(recorder) => recorder.config(model_in_records, scope_id),
        None => Ok(None),
    };
    // The args are patched even after an error, so that the launch is certainly disabled.
    let patched_config = match config {
        Ok(Some(enabled)) => enabled,
        Ok(None) | Err(_) => EventConfig::default(),
    };
    // No model has the last index, so an exception handler finds no name rather than a wrong one.
    let model_word = model.map_or(u16::MAX, |model| model.0);
    args.patch(identity_word(model_word, scope_id), patched_config);
    config.map(|_| ())
}

/// Stores a superkernel's names with what its args say of it, and returns its model's index.
/// That is `None`, and nothing is stored, if the table of models is full.
pub fn register_names(
    registry: &Registry,
    log: &Log,
    (model_id, scope_id, name): (&[u8], u16, &[u8]),
    nodes: &[Node],
    sections: Option<&Sections<'_>>,
) -> Option<ModelIndex> {
    let superkernel = describe(log, (scope_id, name), nodes, sections);
    let model = registry.model_index(&Name::new(model_id))?;
    registry.register(model, superkernel);
    Some(model)
}

fn describe(
    log: &Log,
    (scope_id, name): (u16, &[u8]),
    nodes: &[Node],
    sections: Option<&Sections<'_>>,
) -> Superkernel {
    let mut kernel_types = vec![None; nodes.len()];
    for task in sections.into_iter().flat_map(Sections::kernels) {
        if let Some(kernel_type) = kernel_types.get_mut(task.index as usize) {
            *kernel_type = skprof_formats::data::kernel_type(task.kernel_type.into());
        }
    }
    let mut kernels = Vec::new();
    let mut undersized = 0;
    for (id, node) in (0..).zip(nodes) {
        let Some(kernel_name) = node.name else { continue };
        let blob = Blob::parse(node.shape_blob);
        if blob.is_none() && !node.shape_blob.is_empty() {
            undersized += 1;
        }
        kernels.push(data::Node {
            id: NodeId(id),
            name: Name::new(kernel_name),
            num_blocks: node.num_blocks,
            kernel_type: node.kernel_type.or(kernel_types[id as usize]),
            stream_id: node.stream_id,
            tensors: blob.map(|blob| blob.tensors()).unwrap_or_default(),
        });
    }
    if undersized > 0 {
        log.warn_of_shapes(format_args!(
            "{}: {undersized} nodes have a shape blob that is shorter than it claims, \
             and get no shapes",
            Name::new(name)
        ));
    }
    Superkernel {
        id: ScopeId(scope_id.into()),
        name: Name::new(name),
        nodes: kernels,
        queues: sections.map(|sections| queues::read(sections).into()),
    }
}

/// The sections of a compiler's args, which may lie in a larger allocation. Args with no sound
/// queues are still patched, since a compiler other than CANN's need not have any.
fn sections_in(args: &[u8]) -> Option<Sections<'_>> {
    let (header, _) = ArgsHeader::read_from_prefix(args).ok()?;
    Sections::read(args.get(..header.total_size.try_into().ok()?)?).ok()
}

impl Recorder {
    /// The config for a launch on the calling thread's device; `None` if it must stay disabled.
    pub fn config(
        &self,
        model: Option<ModelIndex>,
        scope_id: u16,
    ) -> Result<Option<EventConfig>, Error> {
        let device = self
            .current_device()
            .inspect_err(|error| self.leave_disabled(UnrecordedCause::NoBuffer, error))?;
        let leave_disabled = |why: &dyn std::fmt::Display| {
            self.leave_disabled(UnrecordedCause::NoBuffer, &format!("device {device}: {why}"));
            Ok(None)
        };
        let Some(model) = model else { return leave_disabled(&"there are over 65,535 models") };
        match self.buffer(device) {
            Ok(buffer) => Ok(Some(EventConfig::enabled(
                buffer.address,
                buffer.slot_bytes,
                tagged_model(model.0),
                scope_id.into(),
            ))),
            Err(error) => leave_disabled(&error),
        }
    }

    /// Counts a superkernel that will record nothing, and logs `reason` the first time.
    pub fn leave_disabled(&self, cause: UnrecordedCause, reason: &dyn std::fmt::Display) {
        self.shared.unrecorded.add(cause, 1);
        self.warn_once(&format!("superkernels are left unrecorded: {reason}"));
    }

    /// Lets `enable` try to enable a superkernel, and counts it if that fails or panics.
    #[cfg(any(skprof_preload, test))]
    pub fn enable_or_count(&self, enable: impl FnOnce() -> Result<(), UnrecordedCause>) {
        let outcome = crate::os::or_default_on_panic(|| Some(enable()));
        if let Err(cause) = outcome.unwrap_or(Err(UnrecordedCause::Bug)) {
            self.leave_disabled(cause, &cause.explanation());
        }
    }

    /// Logs a warning about superkernels, unless the same has been logged.
    pub fn warn_once(&self, warning: &str) {
        if self.shared.unrecorded.is_news(warning) {
            self.shared.log.warn(warning);
        }
    }
}
