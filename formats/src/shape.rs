//! Shape blobs: what the runtime hands to the profiler about a task's tensors.
//!
//! ```text
//! | Header, 48 bytes | StoredTensor, 44 bytes | StoredTensor | ... |
//! ```

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::data::{KernelType, Tensor};

/// The most tensors that the runtime takes for one task.
pub const MAX_TENSORS: usize = 800;

const TASK_MIX_AIC: u32 = 4;
const TASK_MIX_AIV: u32 = 5;

/// CANN's `CacheopInfoBasic`.
#[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    task_type: u32,
    num_blocks: u32,
    name_id: u64,
    op_type_id: u64,
    attributes_id: u64,
    reserved: u64,
    op_flag: u32,
    tensor_count: u32,
}
const _: () = assert!(size_of::<Header>() == 48);

/// CANN's `MsrofTensorData`.
#[derive(FromBytes)]
#[repr(C)]
struct StoredTensor {
    direction: u32,
    format: u32,
    data_type: u32,
    /// Padded with zeros.
    shape: [u32; 8],
}
const TENSOR_BYTES: usize = size_of::<StoredTensor>();
const _: () = assert!(TENSOR_BYTES == 44);

/// The profiler's table of strings.
pub trait Strings {
    /// Records a string and returns its id.
    fn id(&self, text: &[u8]) -> u64;
    /// The string with this id; empty if there is none.
    fn text(&self, id: u64) -> Vec<u8>;
}

/// A node's blob, checked to be as long as it claims.
pub struct Blob<'a> {
    header: Header,
    tensors: &'a [[u8; TENSOR_BYTES]],
}

impl<'a> Blob<'a> {
    /// `None` if the bytes are too few for a header, or for the tensors that it counts.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, rest) = Header::read_from_prefix(bytes).ok()?;
        Some(Self { header, tensors: rest.as_chunks().0.get(..header.tensor_count as usize)? })
    }

    /// The inputs and outputs.
    pub fn tensors(&self) -> Vec<Tensor> {
        let tensor = |&bytes: &[u8; TENSOR_BYTES]| {
            let StoredTensor { direction, format, data_type, shape } = zerocopy::transmute!(bytes);
            let rank = shape.iter().rposition(|&size| size != 0).map_or(0, |last| last + 1);
            Tensor { output: direction == 1, data_type, format, shape: shape[..rank].into() }
        };
        self.tensors.iter().map(tensor).collect()
    }
}

/// A superkernel's blob, and what could not go into it.
#[derive(Debug, Default)]
pub struct Merged {
    /// The blob.
    pub bytes: Vec<u8>,
    /// Nodes whose blob is shorter than it claims.
    pub undersized: usize,
    /// Tensors of the node that crosses [`MAX_TENSORS`] and of all later ones.
    pub over_cap: usize,
}

/// Merges the blobs of a superkernel's nodes, in their original order. An empty one is no blob.
pub fn merge(
    name: &[u8],
    entry: Option<KernelType>,
    num_blocks: u32,
    nodes: &[&[u8]],
    strings: &dyn Strings,
) -> Merged {
    let mut merged = Merged { bytes: vec![0; size_of::<Header>()], ..Merged::default() };
    let mut header = Header::default();
    let mut attributes = Vec::new();
    for bytes in nodes.iter().filter(|bytes| !bytes.is_empty()) {
        let Some(blob) = Blob::parse(bytes) else {
            merged.undersized += 1;
            continue;
        };
        header.op_flag |= u32::from(blob.header.op_flag != 0);
        if !attributes.is_empty() {
            attributes.push(b'|');
        }
        attributes.extend(strings.text(blob.header.attributes_id));
        if merged.over_cap > 0 || header.tensor_count as usize + blob.tensors.len() > MAX_TENSORS {
            merged.over_cap += blob.tensors.len();
        } else {
            header.tensor_count += blob.header.tensor_count;
            merged.bytes.extend(blob.tensors.as_flattened());
        }
    }
    header.task_type = match entry {
        Some(KernelType::AivOnly | KernelType::MixAiv10) => TASK_MIX_AIV,
        _ => TASK_MIX_AIC,
    };
    // A mixed entry has its ratio of Vector to Cube cores in the upper half.
    header.num_blocks = match entry {
        Some(KernelType::MixAic11) => 1 << 16 | num_blocks & 0xFFFF,
        Some(KernelType::MixAic12) => 2 << 16 | num_blocks & 0xFFFF,
        _ => num_blocks,
    };
    header.name_id = strings.id(name);
    header.op_type_id = strings.id(b"SuperKernel");
    header.attributes_id = if attributes.is_empty() { 0 } else { strings.id(&attributes) };
    merged.bytes[..size_of::<Header>()].copy_from_slice(header.as_bytes());
    merged
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// An id is a position. Positions 1 and 2 hold attribute strings.
    struct Table(RefCell<Vec<Vec<u8>>>);

    impl Strings for Table {
        fn id(&self, text: &[u8]) -> u64 {
            self.0.borrow_mut().push(text.into());
            self.0.borrow().len() as u64 - 1
        }

        fn text(&self, id: u64) -> Vec<u8> {
            self.0.borrow()[id as usize].clone()
        }
    }

    fn node(attributes_id: u64, op_flag: u32, tensor_count: u32) -> Vec<u8> {
        let header =
            Header { attributes_id, op_flag, tensor_count, reserved: 9, ..Header::default() };
        [
            header.as_bytes(),
            [1, 2, 27, tensor_count, 0, 4, 0, 0, 0, 0, 0].repeat(tensor_count as usize).as_bytes(),
        ]
        .concat()
    }

    fn merged(entry: KernelType, blocks: u32, nodes: &[&[u8]]) -> (Header, Merged, Table) {
        let table = Table(RefCell::new(vec![vec![], b"a".into(), b"b".into()]));
        let merged = merge(b"sk_1", Some(entry), blocks, nodes, &table);
        (Header::read_from_prefix(&merged.bytes).unwrap().0, merged, table)
    }

    #[test]
    fn the_entry_type_sets_the_task_type_and_the_block_ratio() {
        use KernelType::*;
        for (entry, blocks, expected) in [
            (AicOnly, 24, (4, 24)),
            (AivOnly, 48, (5, 48)),
            (MixAiv10, 48, (5, 48)),
            (MixAic10, 24, (4, 24)),
            (MixAic11, 0, (4, 0x1_0000)),
            (MixAic12, 65535, (4, 0x2_FFFF)),
        ] {
            let (header, merged, _) = merged(entry, blocks, &[]);
            assert_eq!((header.task_type, header.num_blocks), expected);
            assert_eq!(
                (header.tensor_count, header.attributes_id, header.op_flag, merged.bytes.len()),
                (0, 0, 0, 48)
            );
        }
    }

    #[test]
    fn strings_flags_and_tensors_are_merged() {
        let nodes = [node(0, 0, 1), node(1, 5, 2), node(0, 2, 0), node(2, 4, 0)];
        let (header, merged, table) =
            merged(KernelType::AicOnly, 1, &nodes.each_ref().map(Vec::as_slice));
        assert_eq!(
            [header.name_id, header.op_type_id, header.attributes_id].map(|id| table.text(id)),
            [&b"sk_1"[..], b"SuperKernel", b"a||b"]
        );
        assert_eq!((header.op_flag, header.tensor_count, header.reserved), (1, 3, 0));
        assert_eq!(merged.bytes[48..], [&nodes[0][48..], &nodes[1][48..]].concat());
        assert_eq!(
            Blob::parse(&merged.bytes).unwrap().tensors()[2],
            Tensor { output: true, data_type: 27, format: 2, shape: vec![2, 0, 4] }
        );
    }

    #[test]
    fn only_what_was_copied_is_claimed() {
        let whole = node(0, 0, 3);
        let (header, merged, _) = merged(
            KernelType::AicOnly,
            1,
            &[&whole[..47], &whole[..179], &[], &node(0, 0, 798), &whole, &node(0, 0, 1)],
        );
        assert_eq!((header.tensor_count, merged.bytes.len()), (798, 48 + 798 * 44));
        assert_eq!((merged.undersized, merged.over_cap), (2, 4));
    }
}
