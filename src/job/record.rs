//! The columns of the job table, listed once: the schema, the row type and the batch builder all
//! come from that list.

use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};

use super::buffers::{Count, Flag, PhaseColumn, Real, Text, Time};
use super::{Micros, Phase};

/// The Rust type of a value in each kind of column.
macro_rules! value {
    (Text, $life:lifetime) => { &$life str };
    (Time, $life:lifetime) => { Micros };
    (Real, $life:lifetime) => { f64 };
    (Count, $life:lifetime) => { i64 };
    (Flag, $life:lifetime) => { bool };
}

/// A field of a [`Record`], for code that picks its columns at run time.
pub(crate) enum RecordSlot<'r, 'a> {
    Text(&'r mut Option<&'a str>),
    Time(&'r mut Option<Micros>),
    Real(&'r mut Option<f64>),
    Count(&'r mut Option<i64>),
    Flag(&'r mut Option<bool>),
    /// A column that is derived from the others.
    Derived,
}

macro_rules! job_table {
    ($($(#[$doc:meta])+ $variant:ident $name:ident: $kind:ident,)+) => {
        /// A column of the job table. `column as usize` is its place in [`schema`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Column {
            /// The first known of the eligible, submit, start and end times. Never null.
            ArrivalTime,
            /// How far the attempt got: a [`Phase`]. Never null.
            Phase,
            $($(#[$doc])+ $variant,)+
        }

        impl Column {
            /// Every column, in the order of [`schema`].
            pub const ALL: &[Self] = &[Self::ArrivalTime, Self::Phase, $(Self::$variant,)+];

            /// The column's name in SQL and Parquet.
            pub const fn name(self) -> &'static str {
                match self {
                    Self::ArrivalTime => "arrival_time",
                    Self::Phase => "phase",
                    $(Self::$variant => stringify!($name),)+
                }
            }
        }

        /// The Arrow schema of the job table.
        pub fn schema() -> SchemaRef {
            static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
                Arc::new(Schema::new(vec![
                    Field::new(Column::ArrivalTime.name(), Time::data_type(), false),
                    Field::new(Column::Phase.name(), Text::data_type(), false),
                    $(Field::new(stringify!($name), $kind::data_type(), true),)+
                ]))
            });
            Arc::clone(&SCHEMA)
        }

        /// One row of the job table. What the log does not say is `None`, never zero.
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct Record<'a> {
            /// How far the attempt got.
            pub phase: Phase,
            $($(#[$doc])+ pub $name: Option<value!($kind, 'a)>,)+
        }

        impl<'a> Record<'a> {
            #[inline(always)]
            pub(crate) fn slot(&mut self, column: Column) -> RecordSlot<'_, 'a> {
                match column {
                    Column::ArrivalTime | Column::Phase => RecordSlot::Derived,
                    $(Column::$variant => RecordSlot::$kind(&mut self.$name),)+
                }
            }
        }

        /// Gathers [`Record`]s into a batch of the job table.
        #[derive(Default)]
        pub struct RecordsBuilder {
            rows: usize,
            arrival_time: Time,
            phase: PhaseColumn,
            $($name: $kind,)+
        }

        impl RecordsBuilder {
            /// Adds a row as it is. Returns `false`, and adds nothing, if it has no time at all.
            #[inline]
            #[must_use]
            pub fn push(&mut self, record: &Record<'_>) -> bool {
                let Some(arrival) = record.arrival_time() else { return false };
                self.arrival_time.set(self.rows, arrival);
                self.phase.set(self.rows, record.phase);
                $(if let Some(value) = record.$name {
                    self.$name.set(self.rows, value);
                })+
                self.rows += 1;
                true
            }

            /// How many rows it holds.
            pub(crate) fn rows(&self) -> usize {
                self.rows
            }

            /// Reserves capacity for `times` as many rows as it holds, so that no column is
            /// reallocated as it grows.
            pub(crate) fn scale(&mut self, times: usize) {
                self.arrival_time.scale(times);
                $(self.$name.scale(times);)+
            }

            /// The rows added so far, as a batch with the job table's [`schema`].
            pub fn finish(self) -> RecordBatch {
                let columns = vec![
                    self.arrival_time.finish(self.rows),
                    self.phase.finish(self.rows),
                    $(self.$name.finish(self.rows),)+
                ];
                RecordBatch::try_new(schema(), columns).expect("both come from one list of columns")
            }
        }
    };
}

job_table! {
    /// The id as the scheduler prints it, such as `4107_3`. Ids repeat, so this is not a key.
    JobId job_id: Text,
    /// The task's index, in a job array.
    ArrayIndex array_index: Count,
    /// The cluster that the job was sent to.
    Cluster cluster: Text,
    /// The job's name.
    Name name: Text,
    /// Who submitted it.
    UserName user_name: Text,
    /// The user's group.
    GroupName group_name: Text,
    /// The account or project charged.
    Account account: Text,
    /// The queue or partition.
    Queue queue: Text,
    /// The quality of service.
    Qos qos: Text,
    /// How it ended, or what it was doing: one of the words in [`state`](super::state).
    State state: Text,
    /// The exit code of the job's command.
    ExitCode exit_code: Count,
    /// When it was submitted.
    SubmitTime submit_time: Time,
    /// When holds and dependencies no longer kept it from starting.
    EligibleTime eligible_time: Time,
    /// When it started. Null if it has not.
    StartTime start_time: Time,
    /// When it ended, or left the queue unstarted. Null for a live job.
    EndTime end_time: Time,
    /// For a live job, the latest time at which it is known to have been pending or running.
    AsOfTime as_of_time: Time,
    /// The time limit, in seconds.
    TimeLimit time_limit_s: Real,
    /// Seconds spent suspended between its start and its end.
    Suspended suspended_s: Real,
    /// The scheduler's priority.
    Priority priority: Real,
    /// Cores held by the whole job, or asked for if it never started.
    Cores cores: Real,
    /// Nodes held, or asked for.
    Nodes nodes: Count,
    /// Memory held by the whole job, or asked for, in MiB.
    Mem mem_mib: Real,
    /// GPUs held by the whole job, or asked for.
    Gpus gpus: Real,
    /// The model of those GPUs.
    GpuType gpu_type: Text,
    /// Whether it kept other jobs off its nodes.
    Exclusive exclusive: Flag,
    /// Licences held, as `name:count,name:count`.
    Licenses licenses: Text,
    /// Cores requested, where the log distinguishes them from those allocated.
    ReqCores req_cores: Real,
    /// Nodes requested, where the log distinguishes them from those allocated.
    ReqNodes req_nodes: Count,
    /// Node features asked for, as the scheduler prints them.
    Features features: Text,
    /// The reservation that it ran in.
    Reservation reservation: Text,
    /// Other named amounts, as `name=amount,name=amount`.
    Resources resources: Text,
    /// The nodes that it ran on, as a compact host list such as `n[01-04],g1`.
    NodeList node_list: Text,
    /// CPU seconds really used by the whole job.
    CpuUsed cpu_used_s: Real,
    /// Peak memory really used by the whole job, in MiB.
    MemUsed mem_used_mib: Real,
    /// The resource request, as the scheduler prints it.
    ResourceRequest resource_request: Text,
    /// `getrusage`: blocks read.
    RuInblock ru_inblock: Count,
    /// `getrusage`: major page faults.
    RuMajflt ru_majflt: Count,
    /// `getrusage`: peak resident size, in the log's own unit.
    RuMaxrss ru_maxrss: Count,
    /// `getrusage`: minor page faults.
    RuMinflt ru_minflt: Count,
    /// `getrusage`: messages received.
    RuMsgrcv ru_msgrcv: Count,
    /// `getrusage`: messages sent.
    RuMsgsnd ru_msgsnd: Count,
    /// `getrusage`: swaps.
    RuNswap ru_nswap: Count,
    /// `getrusage`: blocks written.
    RuOublock ru_oublock: Count,
    /// `getrusage`: system CPU seconds.
    RuStime ru_stime: Real,
    /// `getrusage`: user CPU seconds.
    RuUtime ru_utime: Real,
    /// How many tasks of a job array the row stands for, if it is a range of them.
    ArrayTasks array_tasks: Count,
    /// How many tasks of its array may run at once.
    ArrayLimit array_limit: Count,
    /// The jobs that it was submitted to wait for, as Slurm writes them: `afterok:7:8,singleton`.
    Dependency dependency: Text,
    /// The time before which it was submitted not to start.
    BeginTime begin_time: Time,
    /// The last reason that the scheduler gave for its wait.
    PendingReason pending_reason: Text,
    /// Slurm's billing units, which the job is charged for each second.
    Billing billing: Real,
    /// Joules used, as measured by the scheduler.
    Energy energy_j: Real,
    /// How busy its GPUs were, from 0 to 100. Slurm measures a peak, and HTCondor a mean.
    GpuUsed gpu_used_pct: Real,
}

impl Record<'_> {
    /// The first known of the eligible, submit, start and end times.
    #[inline]
    pub fn arrival_time(&self) -> Option<Micros> {
        self.eligible_time.or(self.submit_time).or(self.start_time).or(self.end_time)
    }
}
