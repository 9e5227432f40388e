//! Results as documents for people to read.
