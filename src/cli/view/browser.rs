//! Opens a browser, if there is one.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// Returns whether a program was started: that of `BROWSER`, or else the desktop's choice.
///
/// Without a desktop `xdg-open` would start a text browser, which cannot draw the page.
pub fn open(address: &str) -> bool {
    let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let has_desktop = setting("DISPLAY").or(setting("WAYLAND_DISPLAY")).is_some();
    let chosen = setting("BROWSER").unwrap_or_default();
    let mut commands = chosen.split(':').chain(has_desktop.then_some("xdg-open"));
    commands.any(|command| start(command, address).is_some())
}

/// By the custom of `BROWSER`, the address takes the place of `%s`, or else comes last.
fn start(command: &str, address: &str) -> Option<()> {
    let mut words = command.split_whitespace().map(|word| word.replace("%s", address));
    let mut browser = Command::new(words.next()?);
    browser.args(words).args((!command.contains("%s")).then_some(address));
    browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // In a group of its own, it outlives Ctrl-C.
    browser.process_group(0).spawn().ok().map(drop)
}
