//! What a server meets when it runs for weeks.

mod server;
mod waits;
