//! What a server meets when it runs for weeks.

mod descriptors;
mod server;
mod settings;
mod waits;

pub use settings::BAD_SETTINGS;
