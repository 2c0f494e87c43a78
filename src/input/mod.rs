//! Finds the recordings in what the user names, by content.
