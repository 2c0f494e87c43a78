//! What a server meets when it runs for weeks.

mod descriptors;
mod files;
mod flight;
mod server;
mod settings;
mod trigger;
mod triggers;
mod waits;

pub use settings::BAD_SETTINGS;
