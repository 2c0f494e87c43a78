//! The names of the files in an output folder.

/// The trace of a device.
pub fn trace(device: i32) -> String {
    format!("sk_prof_device_{device}.json")
}

/// The capture of a device.
pub fn capture(device: i32) -> String {
    format!("sk_capture_device_{device}.skcap")
}

/// The raw image of a device's buffer.
pub fn image(device: i32) -> String {
    format!("sk_gm_device_{device}.bin")
}

/// How the name of a snapshot's folder begins. Its id follows.
pub const SNAPSHOT_PREFIX: &str = "snapshot-";

/// The folder of a snapshot.
pub fn snapshot(id: &str) -> String {
    format!("{SNAPSHOT_PREFIX}{id}")
}

/// Whether a file of this name shows that a recorder, ours or the stock one, has used its folder.
pub fn is_output(name: &[u8]) -> bool {
    let prefixes =
        [super::meta::FILE_NAME, "sk_prof_device_", "sk_capture_device_", "sk_gm_device_"];
    prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}
