//! `skprof summary`.

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args) -> anyhow::Result<super::Outcome> {
    anyhow::bail!("this build has no summary command")
}
