//! A store that lasts only as long as a command needs it.

use std::sync::Arc;

use super::{Context, Manifest, Store, StoreError, Transaction};
use crate::storage::ScratchFolder;

impl Store {
    /// A store in the folder for temporary files, which is deleted when its last clone is dropped.
    /// `write` adds its files, and returns its manifest and anything else that the caller wants.
    pub(crate) fn temporary<T, E: From<StoreError>>(
        context: &Context,
        write: impl FnOnce(&Transaction) -> std::result::Result<(Manifest, T), E>,
    ) -> std::result::Result<(Self, T), E> {
        let begin = || {
            let scratch =
                ScratchFolder::new(&context.temp_dir).map_err(|error| context.temp_error(error))?;
            let root = context.storage.locate(&scratch.path().join("store").to_string_lossy())?;
            Ok::<_, StoreError>((scratch, Transaction::begin(&root, None)?))
        };
        let (scratch, mut transaction) = begin()?;
        transaction.make_temporary();
        let (manifest, rest) = write(&transaction)?;
        context.check_interrupt().map_err(StoreError::from)?;
        Ok((Self { _scratch: Some(Arc::new(scratch)), ..transaction.commit(manifest)? }, rest))
    }
}
