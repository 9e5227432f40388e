//! How a command can end badly.

use std::error::Error;
use std::io;

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// The command line is wrong in a way that only shows once its flags are read together.
    Usage(String),
    /// The work failed.
    Work(Box<dyn Error>),
    /// The reader of our output has seen enough, which is no failure.
    ClosedPipe,
}

impl Failure {
    pub fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let error: Box<dyn Error> = Box::new(error);
        let written = match error.downcast_ref() {
            Some(jobcast::study::StudyError::Write(error)) => Some(error),
            _ => error.downcast_ref::<io::Error>(),
        };
        match written {
            Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Work(error),
        }
    }
}
