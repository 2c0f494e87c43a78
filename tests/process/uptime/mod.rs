//! What a server meets when it runs for weeks.

mod descriptors;
mod files;
mod server;
mod settings;
mod trigger;
mod triggers;
mod waits;

pub use settings::BAD_SETTINGS;
