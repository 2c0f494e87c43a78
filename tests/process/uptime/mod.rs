//! What a server meets when it runs for weeks.

mod descriptors;
mod server;
mod waits;
