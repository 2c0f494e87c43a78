//! A node's inputs and outputs.

#[cfg(feature = "read")]
use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// One tensor of a shape blob. Codes are ACL's and are stored as given.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tensor {
    /// An output rather than an input.
    pub output: bool,
    /// An `aclDataType`.
    pub data_type: u32,
    /// An `aclFormat`.
    pub format: u32,
    /// The dimensions; none for a scalar.
    pub shape: Vec<u32>,
}

#[cfg(feature = "read")]
impl Tensor {
    /// The data type as the profiler spells it, such as `FLOAT16`.
    pub fn data_type_name(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self.data_type {
            0 => "FLOAT",
            1 => "FLOAT16",
            2 => "INT8",
            3 => "INT32",
            4 => "UINT8",
            6 => "INT16",
            7 => "UINT16",
            8 => "UINT32",
            9 => "INT64",
            10 => "UINT64",
            11 => "DOUBLE",
            12 => "BOOL",
            27 => "BF16",
            29 => "INT4",
            34 => "HIFLOAT8",
            35 => "FP8_E5M2",
            36 => "FP8_E4M3FN",
            other => return format!("TYPE_{other}").into(),
        })
    }

    /// The memory format as the profiler spells it, such as `ND`.
    pub fn format_name(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self.format {
            0 => "NCHW",
            1 => "NHWC",
            2 => "ND",
            3 => "NC1HWC0",
            4 => "FRACTAL_Z",
            27 => "NDHWC",
            29 => "FRACTAL_NZ",
            30 => "NCDHW",
            47 => "NCL",
            other => return format!("FORMAT_{other}").into(),
        })
    }
}
