//! Pavilion2's scheduler variables for a job's nodes, and the command line that would launch it.

use super::{AllocationRequest, ClusterError, Node, Result};
use crate::job::HostList;
use crate::job::words::shell_word;

/// A job's request and the nodes that it was given, which the variables describe.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JobPlacement<'a> {
    /// What the job asked for.
    pub request: AllocationRequest,
    /// The nodes that passed the filters.
    pub usable: Vec<&'a Node>,
    /// How many nodes each chunk has.
    pub chunk_sizes: Vec<usize>,
    /// The nodes that the job was given.
    pub granted: Vec<&'a Node>,
    /// If no cluster is described: a number of nodes, and what each of them has.
    pub declared: Option<(usize, Node)>,
    /// Which of several filtered lists `usable` is.
    pub node_list_id: usize,
    /// Whether Slurm would start the job.
    pub slurm: bool,
    /// The words that go between the scheduler's command and the job's.
    pub wrapper: Vec<String>,
}

/// One fact about a [`JobPlacement`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// Names that begin with `test_` describe the granted nodes.
    pub name: &'static str,
    /// What it means.
    pub help: &'static str,
    /// A typical value.
    pub example: &'static str,
    /// Its value here.
    pub value: VariableValue,
}

/// The value of a [`Variable`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VariableValue {
    /// Empty if it is unknown.
    Text(String),
    /// Any number of texts.
    List(Vec<String>),
}

/// A name, a meaning, an example, and the function that gives the value.
type VariableDefinition =
    (&'static str, &'static str, &'static str, fn(&JobPlacement<'_>) -> VariableValue);

const DEFINITIONS: [VariableDefinition; 18] = [
    ("nodes", "How many nodes are usable", "90", |job| match (&job.usable[..], &job.declared) {
        ([], Some((nodes, _))) => text(Some(nodes)),
        (usable, _) => text(Some(usable.len())),
    }),
    ("node_list", "The usable nodes", "n[01-90]", |job| names(&job.usable)),
    ("min_cpus", "The fewest cores of a usable node", "64", |job| text(job.cores(&job.usable))),
    ("min_mem", "The least memory of a usable node, in bytes", "8589934592", |job| {
        text(job.bytes(&job.usable))
    }),
    ("node_list_id", "Which filtered list this is", "0", |job| text(Some(job.node_list_id))),
    ("partition", "The partition asked for", "gpu", |job| {
        text(job.request.shape.partition.as_ref())
    }),
    ("chunk_ids", "The numbers of the chunks", "0 1 2", |job| {
        VariableValue::List((0..job.chunk_sizes.len()).map(|id| id.to_string()).collect())
    }),
    ("chunk_size", "The nodes in the first chunk", "16", |job| text(job.chunk_sizes.first())),
    ("requested_nodes", "The nodes asked for, as a count or a range", "4-16", |job| {
        text(job.chunk_sizes.first().map(|&size| match job.request.node_range(size) {
            (least, most) if most == Some(least) => least.to_string(),
            (least, most) => format!("{least}-{}", most.unwrap_or(size).max(least)),
        }))
    }),
    ("test_nodes", "How many nodes the job has", "2", |job| text(Some(job.granted.len()))),
    ("test_node_list", "The job's nodes", "n[01-02]", |job| names(&job.granted)),
    ("test_min_cpus", "The fewest cores of any of them", "64", |job| text(job.cores(&job.granted))),
    ("test_min_mem", "Their least memory, in bytes", "8589934592", |job| {
        text(job.bytes(&job.granted))
    }),
    ("tasks_per_node", "The tasks on each of them", "32", |job| text(Some(job.tasks_per_node()))),
    ("tasks_total", "The job's tasks in all", "64", |job| text(Some(job.tasks_total()))),
    ("concurrent_default", "Jobs that run at once in an allocation", "1", |_| text(Some(1))),
    ("launch", "The start command, then the wrapper", "srun -N 1 --nodelist=n01 -n 4", |job| {
        VariableValue::Text(job.launch(&[]))
    }),
    ("errors", "What would keep it from running well", "80 tasks on 64 cores", |job| {
        let cores: f64 = job.granted.iter().map(|node| node.cores).sum();
        let oversubscribed = !job.granted.is_empty() && job.tasks_total() as f64 > cores;
        VariableValue::List(Vec::from_iter(
            oversubscribed.then(|| format!("{} tasks on {cores} cores", job.tasks_total())),
        ))
    }),
];

fn text(value: Option<impl ToString>) -> VariableValue {
    VariableValue::Text(value.map(|value| value.to_string()).unwrap_or_default())
}

fn names(nodes: &[&Node]) -> VariableValue {
    VariableValue::List(nodes.iter().map(|node| node.name.clone()).collect())
}

impl JobPlacement<'_> {
    /// Every variable. One whose value is unknown is empty.
    pub fn variables(&self) -> Vec<Variable> {
        let variable = |&(name, help, example, value): &VariableDefinition| Variable {
            name,
            help,
            example,
            value: value(self),
        };
        DEFINITIONS.iter().map(variable).collect()
    }

    /// The line for a POSIX shell that would start `command`, with each word quoted as it needs.
    pub fn launch(&self, command: &[String]) -> String {
        let mut start = Vec::new();
        if self.slurm && !self.granted.is_empty() {
            let list = HostList::compact(self.granted.iter().map(|node| &node.name));
            let [nodes, tasks] = [self.granted.len(), self.tasks_total()].map(|n| n.to_string());
            let list = format!("--nodelist={list}");
            start.extend(["srun", "-N", &nodes, &list, "-n", &tasks].map(shell_word));
        }
        start.extend(self.wrapper.iter().chain(command).map(|word| shell_word(word)));
        start.join(" ")
    }

    /// Sets the wrapper from a line in which quotes and backslashes hold words together. Nothing
    /// else in it has a meaning.
    pub fn set_wrapper(&mut self, line: &str) -> Result<()> {
        let (mut words, mut word, mut open) = (Vec::new(), None::<String>, None);
        let mut characters = line.chars();
        while let Some(character) = characters.next() {
            match (open, character) {
                (None, _) if character.is_whitespace() => words.extend(word.take()),
                (None, '\'' | '"') => {
                    (open, word) = (Some(character), word.or(Some(String::new())))
                }
                (Some(mark), _) if character == mark => open = None,
                (None, '\\') => word.get_or_insert_default().extend(characters.next()),
                (Some('"'), '\\') if characters.as_str().starts_with(['"', '\\']) => {
                    word.get_or_insert_default().extend(characters.next());
                }
                _ => word.get_or_insert_default().push(character),
            }
        }
        if let Some(quote) = open {
            return Err(ClusterError::UnclosedQuote { quote });
        }
        self.wrapper = words.into_iter().chain(word).collect();
        Ok(())
    }

    fn tasks_per_node(&self) -> usize {
        self.request.tasks_on(self.cores(&self.granted).map_or(1, |cores| cores as usize))
    }

    fn tasks_total(&self) -> usize {
        self.request.tasks.map_or(self.tasks_per_node() * self.granted.len(), usize::from)
    }

    fn cores(&self, nodes: &[&Node]) -> Option<f64> {
        self.least(nodes, |node| Some(node.cores))
    }

    fn bytes(&self, nodes: &[&Node]) -> Option<f64> {
        self.least(nodes, |node| Some((node.mem_mib? * f64::from(1 << 20)).round()))
    }

    fn least(&self, nodes: &[&Node], amount: fn(&Node) -> Option<f64>) -> Option<f64> {
        let least = nodes.iter().filter_map(|node| amount(node)).reduce(f64::min);
        least.or_else(|| amount(&self.declared.as_ref()?.1))
    }
}
