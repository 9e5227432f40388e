//! Lets one stage of a stream work while the next does.

use std::thread::Scope;

use crate::store::Context;

/// The same items, made up to `depth` ahead on a thread of their own, if there is more than one.
pub(super) fn ahead<'scope, T: Send + 'scope>(
    context: &Context,
    scope: &'scope Scope<'scope, '_>,
    depth: usize,
    mut items: impl Iterator<Item = T> + Send + 'scope,
) -> Box<dyn Iterator<Item = T> + Send + 'scope> {
    if context.threads < 2 {
        return Box::new(items);
    }
    let (sender, receiver) = crossbeam_channel::bounded(depth);
    scope.spawn(move || items.try_for_each(|item| sender.send(item).ok()));
    Box::new(receiver.into_iter())
}
