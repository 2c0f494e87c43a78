//! Names as CANN makes them.

use fastrand::Rng;

use crate::Node;

/// The runtime's number for the model at this position.
pub fn model_number(position: usize) -> usize {
    48 + position
}

/// A model's id: its number, and how often it has been optimised.
pub fn model_id(position: usize) -> String {
    format!("{}_1", model_number(position))
}

/// Built-in operators get a hash and a process id, which change from run to run.
pub fn kernel(operator: &str, seed: u64) -> String {
    let is_built_in = operator.starts_with(|c: char| c.is_ascii_uppercase());
    if !is_built_in {
        return operator.into();
    }
    let mix_in = |sum: u64, byte: u8| sum.wrapping_mul(131).wrapping_add(byte.into());
    let mut rng = Rng::with_seed(operator.bytes().fold(seed, mix_in));
    let hash: String = (0..64).map(|_| rng.digit(16)).collect();
    let process_id = 2_480_000 + seed % 10_000;
    let suffix = if operator.contains("MatMul") { "__kernel0" } else { "" };
    format!("static_kernel_{operator}_{hash}_{process_id}_d0{suffix}")
}

/// The name that the profiler gives an operator outside a superkernel.
pub fn unfused(operator: &str) -> String {
    format!("aclnn{operator}_{operator}_{operator}")
}

/// A superkernel is named after its first and its last kernel.
pub fn superkernel(id: u16, nodes: &[Option<Node>]) -> String {
    let names = || nodes.iter().flatten().map(|node| node.name.as_str());
    let first = names().next().unwrap_or_default();
    let last = names().next_back().unwrap_or_default();
    format!("sk_{id}_full_model_start_{first}_end_{last}")
}
