//! The nodes of a cluster, and the link to one.

use std::sync::Arc;
use std::time::Duration;

use jobcast::analysis::Session;
use jobcast::distributed::{Executor, Listen, Remote, Scheduler};
use jobcast::store::Context;

use crate::cli::{App, Failure, Result};

pub struct Link(Remote);

impl Link {
    /// Connects, and makes the cluster the executors of `context`.
    pub fn open(context: &mut Context, url: &str) -> Result<Self> {
        let remote = Remote::connect(context, &url.parse().map_err(Failure::usage)?)?;
        context.executors = Some(Arc::new(remote.clone()));
        Ok(Self(remote))
    }

    pub fn serve(&self, session: &Session) {
        self.0.serve(session);
    }
}

pub fn run_scheduler(app: &App, listen: (&str, u16), timeout_s: u64) -> Result {
    let mut scheduler = Scheduler::new(resolve(app, listen)?);
    scheduler.executor_timeout = Duration::from_secs(timeout_s);
    Ok(scheduler.serve(&app.context, |line| app.note(line))?)
}

pub fn run_executor(app: &App, listen: (&str, u16), scheduler: &str) -> Result {
    let executor = Executor::new(scheduler.parse().map_err(Failure::usage)?, resolve(app, listen)?);
    Ok(executor.serve(&app.context, |line| app.note(line))?)
}

fn resolve(app: &App, (host, port): (&str, u16)) -> Result<Listen> {
    let listen = Listen::new(host, port).map_err(Failure::usage)?;
    listen.warning().inspect(|warning| app.warn(warning));
    Ok(listen)
}
