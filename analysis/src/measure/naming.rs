//! Readable names that stay the same from run to run.

use std::borrow::Cow;
use std::fmt::Write;

use skprof_formats::data::{Names, Node, NodeId, ScopeId, SuperkernelKey};

/// The operator of a superkernel whose nodes are unknown. It is the type that the profiler gives it.
pub const SUPERKERNEL: &str = "SuperKernel";
/// Shorter runs of hex digits may be part of a real name.
const HASH_DIGITS: usize = 16;
/// The demangler's time and output grow quickly with its input.
const LONGEST_MANGLED: usize = 2048;
/// Operators whose own name ends in a number that is no version.
const TYPES_WITH_A_NUMBER: [&str; 6] = ["Atan2", "Exp2", "Expm1", "Log10", "Log2", "Relu6"];
/// A collective's name has one of these, in any case and with any underscores.
const COLLECTIVE_WORDS: [&str; 7] =
    ["allreduce", "allgather", "reducescatter", "alltoall", "moedistribute", "hcom", "hccl"];

/// The operator that a kernel runs: its name without decoration, hash or process id.
pub fn operator(kernel: &str) -> Cow<'_, str> {
    if let Some(plain) = demangled(kernel) {
        return plain.into();
    }
    let mut name = kernel.strip_prefix("static_kernel_").unwrap_or(kernel);
    let unnumbered = name.trim_end_matches(|last: char| last.is_ascii_digit());
    if let Some(head) = unnumbered.strip_suffix("__kernel")
        && unnumbered.len() < name.len()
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

/// A name of the profiler's without the number that tells one instance from the next.
pub fn without_instance(name: &str) -> &str {
    // A collective has its group and a running number, as in `hcom_allReduce__586_3_1`.
    if let Some(end) = name.find("__").filter(|_| name.starts_with("hcom_")) {
        return &name[..=end];
    }
    let name = without_suffix(name);
    // The graph engine appends a number to a type, as in `Conv2D14` and `MatMulV214`.
    let is_type = name.starts_with(|first: char| first.is_ascii_uppercase()) && !name.contains('_');
    let letters = name.trim_end_matches(|last: char| last.is_ascii_digit());
    if !is_type || letters == name {
        return name;
    }
    let ends_type = |known: &&str| name.starts_with(known) && known.len() > letters.len();
    match TYPES_WITH_A_NUMBER.into_iter().find(ends_type) {
        Some(known) => known,
        None if letters.ends_with('V') => &name[..=letters.len()],
        None => letters,
    }
}

/// `RmsNorm` of `RmsNorm_2`.
fn without_suffix(mut name: &str) -> &str {
    while let Some((head, number)) = name.rsplit_once('_')
        && is_number(number)
        && !head.is_empty()
    {
        name = head;
    }
    name
}

/// The scope id in a name such as `sk_12_mlp_start_...`. Names from GE mode have none.
pub fn scope_id(superkernel: &str) -> Option<ScopeId> {
    let number = superkernel.strip_prefix("sk_")?.split('_').next()?;
    number.parse::<u16>().ok().map(|id| ScopeId(id.into()))
}

/// Whether an operator's name says that it waits for other ranks.
pub fn is_collective(operator: &str) -> bool {
    // It is asked of every node of every rank, so it makes no copy.
    let bytes = operator.as_bytes();
    let has_word_at = |at: usize, word: &str| {
        let mut letters = bytes[at..].iter().filter(|&&byte| byte != b'_');
        word.bytes().all(|wanted| letters.next().map(u8::to_ascii_lowercase) == Some(wanted))
    };
    bytes.iter().enumerate().any(|(at, first)| {
        let begins_so = |word: &&str| word.as_bytes()[0] == first.to_ascii_lowercase();
        COLLECTIVE_WORDS.into_iter().filter(begins_so).any(|word| has_word_at(at, word))
    })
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
    // In GE mode they are nodes of the graph, where a repeated name ends in `_1`, `_2` and so on.
    let is_ge_mode = scope_id(head).is_none() || head.contains("_split_");
    let kernels = if is_ge_mode { [first, last].map(without_suffix) } else { [first, last] };
    Some((head, kernels.map(operator)))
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

    /// The place in its family of one of a superkernel's nodes. Those without names come last.
    pub fn position(named_nodes: &[Node], id: NodeId) -> NodeId {
        let named = named_nodes.binary_search_by_key(&id, |node| node.id).map(|at| at as u32);
        NodeId(named.unwrap_or_else(|_| id.0.saturating_add(named_nodes.len() as u32)))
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
            ("Add__kernel12".into(), "Add"),
            ("Add__kernel".into(), "Add__kernel"),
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
    fn collectives_are_known_in_any_case_and_with_any_underscores() {
        for name in
            ["aiv_all_reduce_float", "MatmulAllReduce", "hcom_send", "层All_To__AllV", "HCCL"]
        {
            assert!(is_collective(name), "{name}");
        }
        for name in ["ReduceSum", "all_reduc", "ScatterUpdate", "all.gather", "_", ""] {
            assert!(!is_collective(name), "{name}");
        }
    }

    #[test]
    fn instances_lose_their_numbers_and_types_keep_theirs() {
        for (name, expected) in [
            ("hcom_allReduce__586_3_1", "hcom_allReduce_"),
            ("trans_TransData_12", "trans_TransData"),
            ("Conv2D14", "Conv2D"),
            ("MatMulV214", "MatMulV2"),
            ("Relu63", "Relu6"),
            ("Relu3", "Relu"),
        ] {
            assert_eq!(without_instance(name), expected);
        }
        for name in ["MatMulV3", "Relu6", "Conv2D", "cast_fp16", "aclnnExp2_Exp2", "_1", "7", ""] {
            assert_eq!(without_instance(name), name);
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
