//! Verdicts on steps, the gate and sweeps, on simulated runs.

mod rates;
mod runs;
mod steps;
mod sweep;
