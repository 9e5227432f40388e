//! The `jobcast` command.

fn main() {}
