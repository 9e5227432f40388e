//! The parts of jobcast that read untrusted bytes.

#![allow(dead_code, unused_imports)]

#[path = "../src/job/mod.rs"]
pub mod job;
#[path = "../src/logs/mod.rs"]
pub mod logs;
