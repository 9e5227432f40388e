//! Deletes the files of a store that no version needs: replaced ones, and those of failed writes.

use std::collections::HashSet;

use super::layout::{RECOVERY, STAGING, list, recovery_copy, written_for};
use super::manifest::FORMAT_VERSION;
use super::manifest_file::{self, ManifestHeader};
use super::{Result, Store};

/// Whether a killed write has left files that only a new version of `store` may delete.
pub(super) fn has_leftovers(store: &Store) -> Result<bool> {
    let partial_files = data_folders(store)
        .chain([manifest_file::FOLDER])
        .any(|folder| !store.root.join(folder).partial_files().is_empty());
    Ok(partial_files || !unused_files(store, u64::MAX)?.is_empty())
}

/// Deletes what `store`, which has just been committed, makes obsolete.
pub(super) fn delete_unused_files(store: &Store) -> Result<()> {
    let (root, generation) = (&store.root, store.generation);
    root.delete(&unused_files(store, generation)?)?;
    for folder in data_folders(store).chain([manifest_file::FOLDER]) {
        for (name, path) in root.join(folder).partial_files() {
            let name = format!("{folder}/{name}");
            let meant_for = written_for(&name).or(manifest_file::generation_of(&name));
            if meant_for.is_some_and(|meant_for| meant_for <= generation) {
                let _ = std::fs::remove_file(path);
            }
        }
    }
    root.join(STAGING).remove_if_empty();
    // An old manifest is emptied and not deleted. A slow writer could otherwise create it again,
    // and believe that it had committed.
    let emptied = ManifestHeader { format_version: FORMAT_VERSION, superseded: true };
    let emptied = serde_json::to_vec(&emptied).expect("a header has only text keys");
    for file in root.join(manifest_file::FOLDER).list()? {
        let number = file.location.below(root).and_then(|path| manifest_file::generation_of(&path));
        if number.is_some_and(|number| number < generation) && file.meta.size > emptied.len() as u64
        {
            file.location.replace(emptied.clone().into())?;
        }
    }
    Ok(())
}

/// Deletes a store that has no rows, and the folders that this empties. Any other file stays.
pub(super) fn delete_empty_store(store: &Store) -> Result<()> {
    let (root, newest) = (&store.root, store.generation);
    root.delete(&[recovery_copy(newest, &store.manifest.write_id)])?;
    for generations in [1..newest, newest..newest + 1] {
        root.delete(&Vec::from_iter(generations.map(manifest_file::path)))?;
    }
    for folder in data_folders(store).chain([manifest_file::FOLDER]) {
        root.join(folder).remove_if_empty();
    }
    root.remove_if_empty();
    Ok(())
}

/// The files that transactions wrote for generations up to `generation`, and that `store` does not
/// name.
fn unused_files(store: &Store, generation: u64) -> Result<Vec<String>> {
    let copy = recovery_copy(store.generation, &store.manifest.write_id);
    let named: HashSet<&String> =
        store.manifest.files().map(|file| &file.path).chain([&copy]).collect();
    let mut files = Vec::new();
    for folder in data_folders(store) {
        files.extend(list(&store.root, folder)?);
    }
    files
        .retain(|path| written_for(path).is_some_and(|n| n <= generation) && !named.contains(path));
    Ok(files)
}

/// The folders of `store` that transactions write data files to.
fn data_folders(store: &Store) -> impl Iterator<Item = &str> {
    [RECOVERY, STAGING].into_iter().chain(store.manifest.folders())
}
