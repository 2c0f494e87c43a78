//! The tensors of a kernel, and the blob that describes them.

use zerocopy::{Immutable, IntoBytes};

/// A matrix that a kernel reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor {
    /// What it is to its kernel.
    pub role: Role,
    /// Its first dimension.
    pub rows: u32,
    /// Its second dimension.
    pub columns: u32,
}

/// What a tensor is to its kernel. That decides its type and format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Activations that are read.
    Input,
    /// Quantised weights.
    Weights,
    /// Activations that are written.
    Output,
}

impl Tensor {
    /// Activations in and out, and weights for a kernel with a Cube part.
    pub(crate) fn of_kernel(has_cube_part: bool, tokens: u32, features: u32) -> Vec<Self> {
        const PROJECTED_FEATURES: u32 = 2048;
        let input = Self { role: Role::Input, rows: tokens, columns: features };
        if !has_cube_part {
            return vec![input, Self { role: Role::Output, ..input }];
        }
        let weights = Self { role: Role::Weights, rows: features, columns: PROJECTED_FEATURES };
        let output = Self { role: Role::Output, rows: tokens, columns: PROJECTED_FEATURES };
        vec![input, weights, output]
    }
}

#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
struct BlobHeader {
    unused_before: u32,
    num_blocks: u32,
    unused_after: [u32; 9],
    tensor_count: u32,
}

#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct BlobTensor {
    is_output: u32,
    format: u32,
    data_type: u32,
    shape: [u32; 8],
}

/// The shape blob of a kernel.
pub fn blob(num_blocks: u32, tensors: &[Tensor]) -> Vec<u8> {
    const ND: u32 = 2;
    const FRACTAL_NZ: u32 = 29;
    const INT8: u32 = 2;
    const BF16: u32 = 27;
    let tensor_count = tensors.len() as u32;
    let mut blob =
        BlobHeader { num_blocks, tensor_count, ..BlobHeader::default() }.as_bytes().to_vec();
    for tensor in tensors {
        let is_weights = tensor.role == Role::Weights;
        let entry = BlobTensor {
            is_output: u32::from(tensor.role == Role::Output),
            format: if is_weights { FRACTAL_NZ } else { ND },
            data_type: if is_weights { INT8 } else { BF16 },
            shape: [tensor.rows, tensor.columns, 0, 0, 0, 0, 0, 0],
        };
        blob.extend_from_slice(entry.as_bytes());
    }
    blob
}
