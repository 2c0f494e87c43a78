//! Where fusion stops.

use serde::Serialize;

use crate::ScopeId;

/// The places in one model at which the same kernels, for the same reason, part two superkernels.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScopeBreak {
    /// The model's id.
    pub model: String,
    /// The unfused operators there, as in `Cast*2+MatMulV2`. It is empty if there are none.
    pub kernels: String,
    /// The compiler's code for the reason, if its log was found.
    pub reason: Option<String>,
    /// The compiler's words for it.
    pub detail: Option<String>,
    /// The name of the scope that is broken at the costliest place, if the log says.
    pub scope: Option<String>,
    /// How many places there are.
    pub count: u64,
    /// The superkernel that follows the costliest.
    pub superkernel: ScopeId,
    /// Their gaps in the mean step, the kernels' own time included; `None` without a whole step.
    pub cost_per_step_ns: Option<f64>,
    /// The next experiment and its risk, if there is one. None has been tried on an NPU.
    pub advice: Option<String>,
}
