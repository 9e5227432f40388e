//! The simulator on nodes: against a naive oracle on random sites, and on cases worked out on paper.

mod cases;
mod oracle;
mod random;
mod recording;
mod scale;
mod site;
