//! Whole processes: C and C++ hosts on the stand-in CANN libraries, and the recording commands.

mod c_api;
mod commands;
mod common;
mod doctor;
mod life_cycle;
mod preload;
mod record;
mod uptime;
