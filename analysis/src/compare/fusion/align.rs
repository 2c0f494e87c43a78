//! Lays a fused step over the unfused one, to find the operators that each superkernel replaced.
//!
//! Both keep their order, so this is sequence alignment: a table of the best score for every pair
//! of suffixes, and one for every pair of prefixes. A placement belongs to a best alignment if the
//! scores before, of and after it add up to the best. With more than one, the item is ambiguous.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::steps::repeats;

/// The most pairs of an item's kernel and an operator; each takes 8 bytes.
const MAX_CELLS: usize = 64 << 20;
/// For any superkernel that is placed.
const PLACED: u32 = 2;
/// For an unfused kernel. It is above the 1 for each operator that a superkernel covers, so that
/// no superkernel gains by swallowing what still runs on its own.
const KEPT: u32 = 2;
/// Kernels of other streams that may start within a superkernel's, beyond one for each of its own.
const INTRUDERS: usize = 8;

/// A number for each operator type.
pub type Class = u32;

/// A kernel of the unfused step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operator {
    pub class: Class,
    pub stream: Option<u32>,
}

/// A kernel of the fused step.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    /// One that was not fused.
    Plain(Class),
    /// A superkernel whose name gives its first and last operator.
    Ends(Class, Class),
    /// A superkernel with these nodes.
    Nodes(Vec<Class>),
}

/// Where an item lies among the operators.
#[derive(Clone, Debug, PartialEq)]
pub enum Fit {
    At(Range<usize>),
    Nowhere,
    /// Several places are equally good.
    Ambiguous,
}

/// The step is too long to align.
#[derive(Debug)]
pub struct TooLong;

/// The place of each item, and a score that is higher the better the steps fit.
///
/// If the items are `exhaustive`, every operator should be in one of them.
pub fn align(
    items: &[Item],
    operators: &[Operator],
    exhaustive: bool,
) -> Result<(Vec<Fit>, u64), TooLong> {
    let times = shared_repeats(items, operators);
    let layer = &items[..items.len() / times];
    let length = operators.len() / times;
    let (mut places, score) = solve(layer, &operators[..length], exhaustive)?;

    // Layers that repeat between a head and a tail are taken to be fused alike.
    let mut from = 0;
    while let Some(skip) = places[from..].iter().position(|place| *place == Fit::Ambiguous) {
        let first = from + skip;
        let doubtful = places[first..].iter().take_while(|it| **it == Fit::Ambiguous).count();
        let range = |place: &Fit| match place {
            Fit::At(range) => Some(range.clone()),
            _ => None,
        };
        from = first + doubtful;
        let left = places[..first].iter().rev().find_map(range).map_or(0, |it| it.end);
        let right = places[from..].iter().find_map(range).map_or(length, |it| it.start);
        let items = &layer[first..from];
        let operators = &operators[left..right];
        if shared_repeats(items, operators) > 1 {
            let settled = align(items, operators, exhaustive)?.0;
            places.splice(first..from, settled.iter().map(|place| shifted(place, left)));
        }
    }
    let all = (0..times).flat_map(|nth| places.iter().map(move |it| shifted(it, nth * length)));
    Ok((all.collect(), u64::from(score) * times as u64))
}

fn shifted(place: &Fit, by: usize) -> Fit {
    match place {
        Fit::At(range) => Fit::At(range.start + by..range.end + by),
        other => other.clone(),
    }
}

/// Into how many equal parts both sequences divide.
fn shared_repeats(items: &[Item], operators: &[Operator]) -> usize {
    let classes: Vec<_> = operators.iter().map(|operator| operator.class).collect();
    greatest_common_divisor(repeats(items), repeats(&classes))
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// The operators from the first on that make up `nodes`, in any order, between which only other
/// streams start anything.
pub fn members(nodes: &[Class], operators: &[Operator]) -> Option<Vec<usize>> {
    if !nodes.contains(&operators.first()?.class) {
        return None;
    }
    let mut missing = nodes.to_vec();
    let mut own = Vec::new();
    let mut intruders = Vec::new();
    for (at, operator) in operators.iter().enumerate().take(2 * nodes.len() + INTRUDERS) {
        match missing.iter().position(|&class| class == operator.class) {
            Some(found) => {
                missing.swap_remove(found);
                own.push(at);
            }
            None if operator.stream == operators[0].stream => return None,
            None => intruders.push(operator.stream),
        }
        if missing.is_empty() {
            return own.iter().all(|&at| !intruders.contains(&operators[at].stream)).then_some(own);
        }
    }
    None
}

/// The ways to place one item.
enum Ways {
    /// Each range, with its score.
    Listed(Vec<(Range<usize>, u32)>),
    /// From any first operator to any last one, with this score for each that is covered.
    Between(Class, Class, u32),
}

impl Ways {
    fn of(item: &Item, operators: &[Operator], exhaustive: bool) -> Self {
        let way = |at: usize| match item {
            Item::Nodes(nodes) => {
                let own = members(nodes, &operators[at..])?;
                let length = own.last()? + 1;
                let in_order =
                    own.iter().map(|it| operators[at + it].class).eq(nodes.iter().copied());
                let fit = 2 * u32::from(in_order) + u32::from(length == own.len());
                Some((at..at + length, PLACED + 4 * own.len() as u32 + fit))
            }
            _ => (*item == Item::Plain(operators[at].class)).then_some((at..at + 1, KEPT)),
        };
        match *item {
            Item::Ends(first, last) => Self::Between(first, last, exhaustive.into()),
            _ => Self::Listed((0..operators.len()).filter_map(way).collect()),
        }
    }

    /// The same ways, as seen from the other end of `length` operators.
    fn mirrored(&self, length: usize) -> Self {
        let mirror = |(range, score): &(Range<usize>, u32)| {
            (length - range.end..length - range.start, *score)
        };
        match *self {
            Self::Listed(ref ways) => Self::Listed(ways.iter().map(mirror).collect()),
            Self::Between(first, last, each) => Self::Between(last, first, each),
        }
    }

    /// Visits the best ways from each start, given the best scores `after` each end. It passes the
    /// range, the score of it and all that follows, and whether another end is as good.
    fn visit(
        &self,
        operators: &[Operator],
        after: &[u32],
        mut visit: impl FnMut(Range<usize>, u32, bool),
    ) {
        match *self {
            Self::Listed(ref ways) => {
                for (range, score) in ways {
                    visit(range.clone(), score + after[range.end], false);
                }
            }
            Self::Between(first, last, each) => {
                let mut best: Option<(u32, usize, bool)> = None;
                for (at, operator) in operators.iter().enumerate().rev() {
                    if operator.class == last {
                        let score = each * (at as u32 + 1) + after[at + 1];
                        best = match best {
                            Some((old, ..)) if old > score => best,
                            _ => Some((score, at + 1, best.is_some_and(|it| it.0 == score))),
                        };
                    }
                    if let Some((score, end, tied)) = best.filter(|_| operator.class == first) {
                        visit(at..end, PLACED + score - each * at as u32, tied);
                    }
                }
            }
        }
    }
}

/// For each suffix of the items, the best score against each suffix of the operators.
fn table(items: &[&Ways], operators: &[Operator]) -> Vec<Vec<u32>> {
    let mut rows = vec![vec![0; operators.len() + 1]];
    for (done, ways) in items.iter().rev().enumerate() {
        let mut row = rows[done].clone();
        ways.visit(operators, &rows[done], |at, score, _| row[at.start] = row[at.start].max(score));
        for at in (0..operators.len()).rev() {
            row[at] = row[at].max(row[at + 1]);
        }
        rows.push(row);
    }
    rows.reverse();
    rows
}

fn solve(
    items: &[Item],
    operators: &[Operator],
    exhaustive: bool,
) -> Result<(Vec<Fit>, u32), TooLong> {
    let length = operators.len();
    // Finding the places of n nodes takes up to n squared steps from each operator.
    let work = |item: &Item| match item {
        Item::Nodes(nodes) => 1 + nodes.len().saturating_pow(2) / 1024,
        _ => 1,
    };
    if items.iter().map(work).sum::<usize>().saturating_mul(length.max(items.len())) > MAX_CELLS {
        return Err(TooLong);
    }
    let mut known = FxHashMap::default();
    for item in items {
        known.entry(item).or_insert_with(|| {
            let ways = Ways::of(item, operators, exhaustive);
            (ways.mirrored(length), ways)
        });
    }
    let ways: Vec<_> = items.iter().map(|item| &known[item].1).collect();
    let mirrored: Vec<_> = items.iter().rev().map(|item| &known[item].0).collect();
    let suffixes = table(&ways, operators);
    let prefixes = table(&mirrored, &operators.iter().rev().copied().collect::<Vec<_>>());
    let best = suffixes[0][0];
    let place = |(index, ways): (usize, &&Ways)| {
        let before = |at: usize| prefixes[items.len() - index][length - at];
        let after = &suffixes[index + 1];
        let may_be_absent = (0..=length).any(|at| before(at) + after[at] == best);
        let mut place = Fit::Nowhere;
        ways.visit(operators, after, |range, score, tied| {
            if before(range.start) + score == best {
                let is_only = place == Fit::Nowhere && !tied && !may_be_absent;
                place = if is_only { Fit::At(range) } else { Fit::Ambiguous };
            }
        });
        place
    };
    Ok((ways.iter().enumerate().map(place).collect(), best))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Items are `a` (plain), `a-c` (ends) or `[abc]` (nodes). Capitals run on a second stream.
    fn places(items: &str, operators: &str) -> String {
        let class = |letter: u8| Class::from(letter.to_ascii_lowercase());
        let item = |text: &str| match text.as_bytes() {
            [b'[', nodes @ .., b']'] => Item::Nodes(nodes.iter().copied().map(class).collect()),
            [first, b'-', last] => Item::Ends(class(*first), class(*last)),
            other => Item::Plain(class(other[0])),
        };
        let operator =
            |it: u8| Operator { class: class(it), stream: Some(it.is_ascii_uppercase().into()) };
        let operators: Vec<_> = operators.bytes().map(operator).collect();
        let exhaustive = !items.contains('[');
        let items: Vec<_> = items.split(' ').map(item).collect();
        let show = |place: &Fit| match place {
            Fit::At(range) => format!("{range:?}"),
            Fit::Nowhere => "-".into(),
            Fit::Ambiguous => "?".into(),
        };
        align(&items, &operators, exhaustive)
            .unwrap()
            .0
            .iter()
            .map(show)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn an_operator_may_occur_twice() {
        assert_eq!(places("a-c", "abac"), "0..4");
        assert_eq!(places("a b a-c", "abac"), "0..1 1..2 2..4");
        assert_eq!(places("a-b a-c", "abbac"), "0..3 3..5");
        assert_eq!(places("[abc]", "abca"), "0..3");
    }

    #[test]
    fn repeated_layers_are_fused_alike() {
        assert_eq!(places("x a-b a-b y", "xabcababcaby"), "0..1 1..6 6..11 11..12");
        assert_eq!(places("[ab] [ab]", "xabcaby"), "1..3 4..6");
    }

    #[test]
    fn other_streams_may_interleave_or_reorder() {
        assert_eq!(places("[abc]", "aXbc"), "0..4");
        assert_eq!(places("[abc]", "aCb"), "0..3");
        assert_eq!(places("[abc]", "axbc"), "-");
    }

    proptest! {
        #[test]
        fn a_place_that_is_given_is_the_true_one(
            kernels in prop::collection::vec((any::<bool>(), prop::collection::vec(0..3u32, 1..4)), 1..8),
            exhaustive: bool,
        ) {
            let (mut items, mut truth, mut operators) = (Vec::new(), Vec::new(), Vec::new());
            for (fused, classes) in kernels {
                let classes = if fused { &classes[..] } else { &classes[..1] };
                let item = match (fused, exhaustive) {
                    (true, true) => Some(Item::Ends(classes[0], classes[classes.len() - 1])),
                    (true, false) => Some(Item::Nodes(classes.into())),
                    (false, _) => exhaustive.then_some(Item::Plain(classes[0])),
                };
                truth.extend(item.is_some().then_some(operators.len()..operators.len() + classes.len()));
                items.extend(item);
                operators.extend(classes.iter().map(|&class| Operator { class, stream: None }));
            }
            for (place, truth) in solve(&items, &operators, exhaustive).unwrap().0.into_iter().zip(truth) {
                prop_assert!(place == Fit::Ambiguous || place == Fit::At(truth));
            }
        }
    }

    #[test]
    fn doubt_is_not_settled_by_a_guess() {
        assert_eq!(places("a-b a-b", "ababab"), "? ?");
        assert_eq!(places("[ab] [c]", "ababc"), "? 4..5");
        assert_eq!(places("[ab] [ab]", "ab"), "? ?");
    }
}
