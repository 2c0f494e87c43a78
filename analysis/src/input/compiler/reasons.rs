//! The compiler's logs. Their fields vary by version, so they are found by their keys.

use std::collections::BTreeMap;

use skprof_formats::data::ScopeId;

/// What `sk_fusion_fail_reasons.log` says of one model's scopes.
#[derive(Debug, Default)]
pub struct Reasons {
    /// In order of first task.
    scopes: Vec<Scope>,
    /// By task id.
    unfusible: BTreeMap<u32, Reason>,
}

/// A scope after fusion.
#[derive(Debug, Default)]
pub struct Scope {
    pub id: ScopeId,
    /// The ids of its tasks in the graph, which are not those of its nodes.
    pub tasks: Vec<u32>,
    has_failed: bool,
    /// Why it ends early, and the task at which it does.
    end: Option<(Reason, Option<u32>)>,
}

/// Why a scope ends, or a kernel was not fused.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reason {
    /// As in `OP_UNSUPPORT [FUNC_NOT_FOUND]`.
    pub code: String,
    pub detail: Option<String>,
    /// The kernel's name.
    pub kernel: Option<String>,
    /// The name that the program gave the scope. Only a scope that ends early has one here.
    pub scope: Option<String>,
}

impl Reasons {
    /// `None` if it is no such log.
    pub fn parse(log: &str) -> Option<Self> {
        let mut reasons = Self::default();
        let mut lists_scopes = false;
        for line in without_splices(log).lines() {
            if line.contains("scopes after fusion") {
                lists_scopes = true;
                reasons.scopes.clear();
            } else if let Some((id, reason)) = unfusible_task(line) {
                reasons.unfusible.insert(id, reason);
            } else if let Some(id) = number(line, "scopeId=").filter(|_| lists_scopes) {
                reasons.scopes.push(Scope { id: ScopeId(id), ..Scope::default() });
            } else if let Some(scope) = reasons.scopes.last_mut() {
                scope.read(line);
            }
        }
        reasons.scopes.retain(|scope| !scope.has_failed && !scope.tasks.is_empty());
        reasons.scopes.sort_by_key(|scope| scope.tasks.iter().min().copied());
        lists_scopes.then_some(reasons)
    }

    /// The scopes that became superkernels, in order of first task.
    pub fn fused_scopes(&self) -> &[Scope] {
        &self.scopes
    }

    /// For each superkernel that could have been part of the one before it, why it is not.
    pub fn breaks(&self) -> BTreeMap<ScopeId, Reason> {
        let pairs = self.scopes.windows(2);
        pairs.filter_map(|pair| Some((pair[1].id, self.between(&pair[0], &pair[1])?))).collect()
    }

    fn between(&self, before: &Scope, after: &Scope) -> Option<Reason> {
        let Some((reason, trigger)) = &before.end else {
            let tasks = *before.tasks.iter().max()?..*after.tasks.iter().min()?;
            let mut later = self.unfusible.range(tasks.start..);
            return later.next().filter(|(id, _)| tasks.contains(id)).map(|(_, it)| it.clone());
        };
        // The task's own reason says more than that it is unfusible.
        let own = trigger.and_then(|id| self.unfusible.get(&id)).unwrap_or(reason);
        Some(Reason { scope: reason.scope.clone(), ..own.clone() })
    }
}

impl Scope {
    fn read(&mut self, line: &str) {
        if let Some(ids) = after(line, "continued:").or_else(|| after(line, "fusedNodeIds")) {
            let words = ids.split(|it: char| !it.is_ascii_digit());
            self.tasks.extend(words.filter_map(|word| word.parse::<u32>().ok()));
        } else if let Some(status) = field(line, "scopeStatus=") {
            self.has_failed = status != "SUCCESS";
        } else if let Some(code) = field(line, "[breakReason=") {
            let detail = after(line, "breakReasonDetail=").map(|it| before(it, ", scopeName="));
            let reason = Reason {
                code: code.into(),
                detail: detail.map(String::from),
                kernel: None,
                scope: after(line, "scopeName=[").map(|it| before(it, "]").into()),
            };
            self.end = Some((reason, number(line, "triggerNode=")));
        }
    }
}

/// The scopes of `sk_fused_nodes.log`, which says nothing of reasons.
pub fn fused_scopes(log: &str) -> Vec<Scope> {
    let mut scopes = Vec::new();
    for line in without_splices(log).lines() {
        if let Some(id) = number(line, "scope id:") {
            scopes.push(Scope { id: ScopeId(id), ..Scope::default() });
        } else if let Some(scope) = scopes.last_mut() {
            scope.tasks.extend(number(line, "[nodeId:"));
        }
    }
    scopes
}

fn unfusible_task(line: &str) -> Option<(u32, Reason)> {
    let reason = Reason {
        code: before(after(line, " reason: ")?, ",").into(),
        detail: after(line, "reasonDetail: ").map(|it| it.trim().into()),
        kernel: field(line, "funcName:").map(String::from),
        scope: None,
    };
    Some((number(line, "nodeId:")?, reason))
}

/// The logger puts `[CONT:1] `, `[CONT:2] ` and so on into a long line, even in mid-word.
fn without_splices(log: &str) -> String {
    let mut pieces = log.split("[CONT:");
    let first = pieces.next();
    first.into_iter().chain(pieces.map(|piece| after(piece, "] ").unwrap_or(piece))).collect()
}

fn after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.split_once(key).map(|(_, rest)| rest)
}

fn before<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or(text, |(start, _)| start).trim()
}

/// What follows a key, up to the next separator.
fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    after(line, key)?.split([',', ']', '}']).next().map(str::trim)
}

fn number(line: &str, key: &str) -> Option<u32> {
    field(line, key)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "\
[f] unfusible kernel:
[f] Node [nodeId:42, streamId:9] - KernelInfos{funcName:Ca[CONT:1] st_1, cap:0}: reason: OP_UNSUPPORT [X], reasonDetail: no, never
[f] Node [nodeId:47, streamId:9] - KernelInfos{funcName:Mul, cap:0}: reason: NOT_IN_SCOPE
[f] original scopes before fusion:
[f]   scopeId=0, scopeFlags=1, scopeNames=[mlp], totalNodes=9
[f] scopes after fusion: DEBUG_PER_OP_MAX_CORE=disabled
[f]   scopeId=8, scopeBitFlag=1
[f]     fusedNodeIds=[43];
[f]     continued: [44];
[f]     breakReason=[breakReason=SYNCALL_OP_DROP, triggerNode=45], breakReasonDetail=a, b, scopeName=[mlp]
[f]   scopeId=7, scopeBitFlag=1
[f]     fusedNodeIds=[40, 41];
[f]     scopeStatus=SUCCESS
[f]     breakReason=[breakReason=UNFUSIBLE_NODE, triggerNode=42, triggerStream=0], scopeName=[mlp]
[f]   scopeId=9, scopeBitFlag=1
[f]     fusedNodeIds=[45, 46];
[f]   scopeId=3, scopeBitFlag=1
[f]     fusedNodeIds=[48];
[f]   scopeId=4, scopeBitFlag=1
[f]     fusedNodeIds=[49];
[f]     scopeStatus=FAILED
";

    #[test]
    fn each_break_gets_the_most_telling_reason() {
        let reasons = Reasons::parse(LOG).unwrap();
        let scopes: Vec<_> =
            reasons.fused_scopes().iter().map(|it| (it.id.0, &it.tasks[..])).collect();
        assert_eq!(scopes, [(7, &[40, 41][..]), (8, &[43, 44]), (9, &[45, 46]), (3, &[48])]);

        let reason = |code: &str, texts: [Option<&str>; 3]| {
            let [detail, kernel, scope] = texts.map(|it| it.map(String::from));
            Reason { code: code.into(), detail, kernel, scope }
        };
        let expected = [
            (8, reason("OP_UNSUPPORT [X]", [Some("no, never"), Some("Cast_1"), Some("mlp")])),
            (9, reason("SYNCALL_OP_DROP", [Some("a, b"), None, Some("mlp")])),
            (3, reason("NOT_IN_SCOPE", [None, Some("Mul"), None])),
        ];
        assert_eq!(reasons.breaks(), expected.map(|(id, it)| (ScopeId(id), it)).into());
    }

    #[test]
    fn another_text_is_no_such_log() {
        assert!(Reasons::parse("scopeId=1\nfusedNodeIds=[1]").is_none());
    }
}
