//! Readable names that stay the same from run to run.

use std::borrow::Cow;
use std::fmt::Write;

use skprof_formats::data::{Names, SuperkernelKey};

/// Shorter runs of hex digits may be part of a real name.
const HASH_DIGITS: usize = 16;
/// The demangler's time and output grow quickly with its input.
const LONGEST_MANGLED: usize = 2048;

/// The operator that a kernel runs: its name without decoration, hash or process id.
pub fn operator(kernel: &str) -> Cow<'_, str> {
    if let Some(plain) = demangled(kernel) {
        return plain.into();
    }
    let mut name = kernel.strip_prefix("static_kernel_").unwrap_or(kernel);
    if let Some((head, number)) = name.rsplit_once("__kernel")
        && is_number(number)
    {
        name = head;
    }
    // What follows a hash is a process id, a device or a tiling key.
    let is_hash =
        |word: &str| word.len() >= HASH_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let kept: usize =
        name.split('_').take_while(|word| !is_hash(word)).map(|word| word.len() + 1).sum();
    name = &name[..kept.saturating_sub(1)];
    if name.starts_with("aclnn") {
        name = name.rsplit('_').next().unwrap_or(name);
    }
    if name.is_empty() { kernel } else { name }.into()
}

/// Whether an operator's name says that it waits for other ranks.
pub fn is_collective(operator: &str) -> bool {
    let plain = operator.to_ascii_lowercase().replace('_', "");
    ["allreduce", "allgather", "reducescatter", "alltoall", "moedistribute", "hcom", "hccl"]
        .iter()
        .any(|word| plain.contains(word))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn demangled(name: &str) -> Option<String> {
    if !name.starts_with("_Z") || name.len() > LONGEST_MANGLED {
        return None;
    }
    /// Stops substitutions that double the text again and again.
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > 4 * LONGEST_MANGLED { Err(std::fmt::Error) } else { Ok(()) }
        }
    }
    let (symbol, _suffix) = cpp_demangle::Symbol::with_tail(name.as_bytes()).ok()?;
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let mut plain = Bounded(String::new());
    symbol.structured_demangle(&mut plain, &options).ok()?;
    Some(plain.0)
}

/// Splits `<head>_start_<first>_end_<last>`, with the kernels as operators.
pub fn ends(name: &str) -> Option<(&str, [Cow<'_, str>; 2])> {
    let (rest, last) = name.rsplit_once("_end_")?;
    let (head, first) = rest.rsplit_once("_start_")?;
    Some((head, [first, last].map(operator)))
}

fn from_to([first, last]: [Cow<'_, str>; 2]) -> String {
    if first == last { first.into() } else { format!("{first}..{last}") }
}

/// A superkernel's name with its kernels shortened, as in `sk_3_full_model RmsNorm..MatMul`.
pub fn short_superkernel(name: &str) -> Cow<'_, str> {
    match ends(name) {
        Some((head, kernels)) => format!("{head} {}", from_to(kernels)).into(),
        None => operator(name),
    }
}

/// Superkernels with the same sequence of operators. Equal across runs, ranks and file kinds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Family {
    /// The operators in order of node id; without nodes, what the superkernel's name tells.
    pub operators: Vec<String>,
}

impl Family {
    /// The family of a superkernel.
    pub fn of(names: &Names, key: SuperkernelKey) -> Self {
        let nodes = names.superkernel(key).map_or(&[][..], |known| &known.nodes);
        // Placeholders such as `node_0` would put all unnamed superkernels in one family.
        let is_named =
            |name: &str| !name.is_empty() && !name.strip_prefix("node_").is_some_and(is_number);
        if !nodes.iter().any(|node| is_named(&node.name)) {
            let name = names.superkernel_label(key);
            let only =
                ends(&name).map_or_else(|| operator(&name).into(), |(_, kernels)| from_to(kernels));
            return Self { operators: vec![only] };
        }
        let name = |id| operator(&names.node_label(key, id)).into_owned();
        Self { operators: nodes.iter().map(|node| name(node.id)).collect() }
    }

    /// Eight hex digits that stand for it on a command line.
    pub fn id(&self) -> String {
        format!("{:08x}", crc32fast::hash(self.operators.join("\0").as_bytes()))
    }

    /// The operators on one line, as in `GroupedMatmul*2+SwiGlu`.
    pub fn name(&self) -> String {
        let runs = self.operators.chunk_by(|a, b| a == b).map(|run| match run.len() {
            1 => run[0].clone(),
            times => format!("{}*{times}", run[0]),
        });
        runs.collect::<Vec<_>>().join("+")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_lose_what_changes_between_runs() {
        let hash = "ab".repeat(32);
        for (kernel, expected) in [
            (format!("static_kernel_GroupedMatmul_{hash}_2482379_d0"), "GroupedMatmul"),
            (format!("static_kernel_Mat_Mul_{hash}_1_d0__kernel0"), "Mat_Mul"),
            ("aclnnGroupedMatmulV5_GroupedMatmul_GroupedMatmul".into(), "GroupedMatmul"),
            ("_triton_rope_siso".into(), "_triton_rope_siso"),
            ("_ZN3ops8rms_normILi128EEEvPhS1_".into(), "ops::rms_norm<128>"),
            ("_Znot mangled 层".into(), "_Znot mangled 层"),
            (hash.clone(), &hash),
            (String::new(), ""),
        ] {
            assert_eq!(operator(&kernel), expected);
        }
    }

    #[test]
    fn superkernel_names_keep_their_scope() {
        let name =
            format!("sk_3_sk_a_start_static_kernel_Add_{}_7_d0_end_clear_ops", "0".repeat(64));
        assert_eq!(short_superkernel(&name), "sk_3_sk_a Add..clear_ops");
        assert_eq!(short_superkernel("sk_9_no_kernel_scope_x"), "sk_9_no_kernel_scope_x");
    }

    #[test]
    fn repeats_are_counted_in_a_family_name() {
        let family = Family { operators: ["A", "A", "B", "A"].map(String::from).into() };
        assert_eq!(family.name(), "A*2+B+A");
    }
}
