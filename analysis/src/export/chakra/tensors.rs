//! Tensors as PyTorch's execution trace observer describes them.

use serde::Serialize;

use skprof_formats::data::Tensor;

/// The inputs or the outputs of a node.
#[derive(Default, Serialize)]
pub struct Tensors {
    /// Tensor id, storage id, offset, elements, bytes in an element, device.
    pub values: Vec<(u64, u64, u64, u64, u8, String)>,
    pub shapes: Vec<Vec<u32>>,
    pub types: Vec<String>,
    strides: Vec<Vec<u64>>,
}

impl Tensors {
    /// Describes `tensors` with ids that count on from `last_id`. Addresses are not recorded, so
    /// no two kernels share a tensor.
    pub fn new<'a>(
        tensors: impl Iterator<Item = &'a Tensor>,
        device: i32,
        last_id: &mut u64,
    ) -> Self {
        let mut all = Self::default();
        for tensor in tensors {
            let mut elements = 1u64;
            let stride = |&size: &u32| {
                let inner = elements;
                elements = inner.saturating_mul(size.into());
                inner
            };
            let mut strides: Vec<u64> = tensor.shape.iter().rev().map(stride).collect();
            strides.reverse();
            let acl_name = tensor.data_type_name();
            let (name, bytes) = torch_type(&acl_name);
            *last_id += 1;
            all.values.push((*last_id, *last_id, 0, elements, bytes, format!("npu:{device}")));
            all.shapes.push(tensor.shape.clone());
            all.types.push(format!("Tensor({name})"));
            all.strides.push(strides);
        }
        all
    }
}

/// PyTorch's name for a type, and its size. A type that PyTorch lacks keeps its name.
fn torch_type(acl_name: &str) -> (&str, u8) {
    match acl_name {
        "FLOAT" => ("float", 4),
        "FLOAT16" => ("c10::Half", 2),
        "BF16" => ("c10::BFloat16", 2),
        "DOUBLE" => ("double", 8),
        "INT8" => ("signed char", 1),
        "UINT8" => ("unsigned char", 1),
        "INT16" => ("short int", 2),
        "UINT16" => ("short unsigned int", 2),
        "INT32" => ("int", 4),
        "UINT32" => ("unsigned int", 4),
        "INT64" => ("long int", 8),
        "UINT64" => ("long unsigned int", 8),
        "BOOL" => ("bool", 1),
        "FP8_E5M2" => ("c10::Float8_e5m2", 1),
        "FP8_E4M3FN" => ("c10::Float8_e4m3fn", 1),
        other => (other, 1),
    }
}
