//! A node's tensors as one line of text.

use skprof_formats::data::{Node, Tensor};

/// As in `BF16[16,4096] INT8[4096,512]:FRACTAL_NZ -> BF16[16,512]`; `None` if they are unknown.
pub fn shapes(node: Option<&Node>) -> Option<String> {
    let tensors = Some(&node?.tensors).filter(|tensors| !tensors.is_empty())?;
    let side = |output: bool| {
        tensors.iter().filter(|it| it.output == output).map(tensor).collect::<Vec<_>>().join(" ")
    };
    Some(format!("{} -> {}", side(false), side(true)).trim().into())
}

fn tensor(tensor: &Tensor) -> String {
    let sizes: Vec<_> = tensor.shape.iter().map(u32::to_string).collect();
    let plain = format!("{}[{}]", tensor.data_type_name(), sizes.join(","));
    match &*tensor.format_name() {
        "ND" => plain,
        format => format!("{plain}:{format}"),
    }
}
