//! Work that another machine can do: what is sent, and what is expected of whoever carries it.
//!
//! An errand names its files and holds no rows and no credentials. It runs the code that a local
//! run does, on its share of the work. It may be run more than once, even twice at the same time.

use std::error::Error;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CREATED_BY, Context, Manifest, Result, RowFilter, Store, StoreError, Unit, parcel};
use crate::storage::{Address, StorageError};

/// Light work is still cut into about this many errands, so that many cores get some.
const ERRANDS: u64 = 256;

pub(super) const HANDLERS: &[Handler] = &[Handler::of::<StoreAddress>()];

/// Other machines, to which a [`Context`] hands the heavy steps of its work.
pub trait Executors: Send + Sync {
    /// Has [`perform`](crate::study::perform) called on each of `errands`, at least once, and
    /// returns the answers in their order. It gives up when `context` is interrupted.
    fn run(&self, context: &Context, errands: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>>;
}

/// Only the text of an error gets back to whoever sent the errand.
pub(crate) type Answered<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub(crate) trait Errand: Serialize + DeserializeOwned {
    /// Tells it from other kinds.
    const KIND: &str;
    type Answer: Serialize + DeserializeOwned;

    fn run(self, site: &Site) -> Answered<Self::Answer>;
}

/// What an errand finds where it is run.
pub(crate) struct Site<'a> {
    pub context: &'a Context,
    /// Makes a filter from its [`recipe`](RowFilter::recipe).
    pub filter: fn(&str) -> Result<Arc<dyn RowFilter>>,
}

/// Runs the errands of one kind.
#[derive(Clone, Copy)]
pub(crate) struct Handler {
    kind: &'static str,
    run: fn(Value, &Site) -> Answered<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<E> {
    sender: String,
    kind: String,
    errand: E,
}

/// The executors of a context.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch<'a> {
    context: &'a Context,
    executors: &'a dyn Executors,
}

impl Context {
    pub(crate) fn dispatch(&self) -> Option<Dispatch<'_>> {
        Some(Dispatch { context: self, executors: self.executors.as_deref()? })
    }
}

impl Dispatch<'_> {
    /// The answer to each of `errands`, which together are the `stage` of the work.
    pub(crate) fn run<E: Errand>(
        self,
        stage: &'static str,
        errands: impl IntoIterator<Item = E>,
    ) -> Result<Vec<E::Answer>> {
        let seal = |errand| {
            parcel::pack(&Envelope { sender: CREATED_BY.into(), kind: E::KIND.into(), errand })
        };
        let sealed = errands.into_iter().map(seal).collect::<Result<Vec<_>>>()?;
        if sealed.is_empty() {
            return Ok(Vec::new());
        }
        self.context.progress.begin(stage, None, Unit::Jobs);
        let answers = self.executors.run(self.context, sealed)?;
        answers.into_iter().map(|answer| parcel::unpack(&answer)).collect()
    }
}

impl Handler {
    pub(crate) const fn of<E: Errand>() -> Self {
        let run = |errand, site: &Site| -> Answered<Vec<u8>> {
            Ok(parcel::pack(&serde_json::from_value::<E>(errand)?.run(site)?)?)
        };
        Self { kind: E::KIND, run }
    }
}

impl Site<'_> {
    /// Runs an errand as it was sent, with the one of `handlers` that knows its kind.
    pub(crate) fn perform(&self, handlers: &[&[Handler]], sealed: &[u8]) -> Answered<Vec<u8>> {
        let Envelope { sender, kind, errand } = parcel::unpack(sealed)?;
        match handlers.iter().copied().flatten().find(|handler| handler.kind == kind) {
            Some(handler) if sender == CREATED_BY => (handler.run)(errand, self),
            _ => Err(StoreError::OtherRelease { sender }.into()),
        }
    }
}

/// Cuts `items` into the shares of errands, in order. A share is closed once it weighs `most`.
pub(super) fn shares<T>(items: Vec<T>, most: u64, weight: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let full = (items.iter().map(&weight).sum::<u64>() / ERRANDS).min(most);
    let (mut shares, mut held) = (Vec::<Vec<T>>::new(), u64::MAX);
    for item in items {
        if held >= full {
            shares.push(Vec::new());
            held = 0;
        }
        held += weight(&item);
        shares.last_mut().expect("the first item opens a share").push(item);
    }
    shares
}

/// One version of a store, as an errand names it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoreAddress {
    root: Address,
    generation: u64,
    write_id: String,
}

impl Store {
    pub(crate) fn address(&self) -> StoreAddress {
        let write_id = self.manifest.write_id.clone();
        StoreAddress { root: self.root.address(), generation: self.generation, write_id }
    }

    /// Fails if the context has executors, and the one that is asked cannot open this store.
    pub(crate) fn check_seen(&self, context: &Context) -> Result<()> {
        context.dispatch().map_or(Ok(()), |to| to.run("Opening", [self.address()]).map(drop))
    }
}

impl Errand for StoreAddress {
    const KIND: &str = "open";
    type Answer = ();

    fn run(self, site: &Site) -> Answered<()> {
        Ok(self.open(site.context).map(drop)?)
    }
}

impl StoreAddress {
    /// That very version. Another store at the same path of another disk is not mistaken for it.
    pub(crate) fn open(&self, context: &Context) -> Result<Store> {
        let (root, generation) = (context.storage.at(&self.root)?, self.generation);
        match Manifest::read(&root, generation) {
            Ok(Some(manifest)) if manifest.write_id == self.write_id => {
                Ok(Store { root, generation, manifest: Arc::new(manifest), _scratch: None })
            }
            Ok(None) => Err(StorageError::Changed { name: root.to_string() }.into()),
            Ok(Some(_)) | Err(StoreError::Storage(StorageError::NotFound { .. })) => {
                Err(StoreError::Unseen { what: format!("the store {root}") })
            }
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::shares;

    #[test]
    fn light_work_is_spread_and_heavy_work_is_capped() {
        let sizes = |count: u64, most| {
            let shares = shares((0..count).collect(), most, |_| 1);
            assert_eq!(shares.concat(), Vec::from_iter(0..count));
            (shares.len(), shares.iter().map(Vec::len).max())
        };
        assert_eq!(sizes(0, 8), (0, None));
        assert_eq!(sizes(3, 8), (3, Some(1)));
        assert_eq!(sizes(1024, 8), (256, Some(4)));
        assert_eq!(sizes(8000, 8), (1000, Some(8)));
    }
}
