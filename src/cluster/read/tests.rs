//! Each kind of cluster file, as people write it and as they get it wrong.
