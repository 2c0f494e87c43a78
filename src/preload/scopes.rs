//! Works out the scope name of each kernel from the marker kernels around it.
//!
//! A kernel is in every scope that is open at its sequence, whatever the stream:
//!
//! ```text
//! sequence  0    1           2     3            4       5          6         7
//! task      Add  begin attn  Norm  begin inner  MatMul  end inner  end attn  Add
//! scope     none             attn               attn_inner                   none
//! ```

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// The name of a region that is not fused. It is no part of any scope name.
const UNFUSED_REGION: &[u8] = b"default_sk_scope_name";
const NO_SCOPE: &[u8] = b"none";

/// What a kernel of the compiler's own stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    /// A scope begins.
    Begin,
    /// A scope ends.
    End,
    /// It only keeps a task for the compiler to rewrite.
    Placeholder,
}

impl Marker {
    /// What the kernel with this name marks, if anything.
    pub fn of(kernel: &[u8]) -> Option<Self> {
        let prefixes: [(&[u8], Self); 3] = [
            (b"sk_scope_kernel_begin", Self::Begin),
            (b"sk_scope_kernel_end", Self::End),
            (b"sk_placeholder_kernel", Self::Placeholder),
        ];
        prefixes.into_iter().find(|(prefix, _)| kernel.starts_with(prefix)).map(|(_, it)| it)
    }
}

/// A scope name, as a number that orders it. Names are joined in the order that the walk, which
/// goes stream by stream, first met them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScopeNumber(usize);

/// The scopes of one graph.
#[derive(Default)]
pub struct Scopes {
    names: Vec<Vec<u8>>,
    numbers: FxHashMap<Vec<u8>, ScopeNumber>,
    /// How often each open scope is open.
    open: BTreeMap<ScopeNumber, u32>,
    /// The joined name of the open scopes, once it has been asked for.
    joined: Option<Rc<[u8]>>,
}

impl Scopes {
    /// Numbers a marker's name, during the walk. The unfused region gets no number.
    pub fn number(&mut self, name: Vec<u8>) -> Option<ScopeNumber> {
        if name == UNFUSED_REGION {
            return None;
        }
        let number = self.numbers.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            ScopeNumber(self.names.len() - 1)
        });
        Some(*number)
    }

    /// Passes a marker. They must come in order of sequence.
    pub fn pass(&mut self, marker: Marker, scope: ScopeNumber) {
        let depth = self.open.entry(scope).or_default();
        match marker {
            Marker::Begin => *depth += 1,
            Marker::End => *depth = depth.saturating_sub(1),
            Marker::Placeholder => {}
        }
        if *depth == 0 {
            self.open.remove(&scope);
        }
        self.joined = None;
    }

    /// The scope name of a kernel that follows the markers passed so far.
    pub fn current_name(&mut self) -> Rc<[u8]> {
        let join = || {
            let names: Vec<&[u8]> = self.open.keys().map(|it| &*self.names[it.0]).collect();
            if names.is_empty() { NO_SCOPE.into() } else { names.join(&b'_').into() }
        };
        self.joined.get_or_insert_with(join).clone()
    }
}
