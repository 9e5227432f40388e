//! What the program writes for other programs: Arrow streams, metrics, files on standard output and man pages.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::ipc::reader::StreamReader;

use crate::support::{Sandbox, fixture};

fn stream(query: &str) -> (SchemaRef, Vec<RecordBatch>) {
    let line = format!("sql {} --format arrow -c \"{query}\"", fixture("sacct.psv"));
    let sandbox = Sandbox::new();
    let output = sandbox.command(&line).output().unwrap();
    assert!(output.status.success());
    let reader = StreamReader::try_new(&output.stdout[..], None).unwrap();
    (reader.schema(), reader.map(Result::unwrap).collect())
}

#[test]
fn an_arrow_stream_keeps_types_and_text_and_has_no_string_views() {
    let columns = "arrow_cast('=1+1', 'Utf8View') as text, start_time, cores";
    let (schema, batches) = stream(&format!("select {columns} from jobs"));
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 250);
    assert_eq!(batches[0].column(0).as_string::<i32>().value(0), "=1+1");
    assert!(matches!(schema.field(1).data_type(), DataType::Timestamp(_, Some(_))));
    assert_eq!(stream(&format!("select {columns} from jobs where false")).0, schema);
}

#[test]
fn an_arrow_stream_refuses_a_second_result() {
    let line = format!("sql {} --format arrow -c \"select 1; select 2\"", fixture("sacct.psv"));
    Sandbox::new().fails(&line, 2, &["holds one result"]);
}

#[test]
fn each_command_has_a_man_page_with_its_flags_and_examples() {
    let sandbox = Sandbox::new();
    sandbox.ok("manual -o man1");
    let page = |name| String::from_utf8(sandbox.read(&format!("man1/{name}.1"))).unwrap();
    assert!(page("jobcast").contains(r"jobcast\-collect(1)"));
    assert!(page("jobcast-store-check").contains(r"\-\-memory\-limit"));
    assert!(page("jobcast-run").contains(r"  jobcast run sacct.txt \-o out"));
}

#[test]
fn a_unit_after_per_divides_a_metric() {
    let line = format!("sql {} --format openmetrics -c", fixture("sacct.psv"));
    let sandbox = Sandbox::new();
    let ran = sandbox.ok(&format!("{line} \"select 512 as cost_per_mib, 2 as used_kwh\""));
    assert!(ran.stdout.contains("jobcast_cost_per_bytes 0.00048828125\n"), "{}", ran.stdout);
    assert!(ran.stdout.contains("jobcast_used_joules 7200000\n"), "{}", ran.stdout);
    sandbox.fails(&format!("{line} \"select 1; select 2\""), 2, &["one result"]);
}

#[test]
fn a_file_on_standard_output_has_nothing_after_it() {
    let (sandbox, log) = (Sandbox::new(), fixture("sacct.psv"));
    sandbox.write("site.toml", sandbox.ok(&format!("calibrate {log} -o -")).stdout);
    sandbox.ok(&format!("simulate {log} --scenario site.toml"));
    let book = sandbox.command(&format!("cost {log} --workbook -")).output().unwrap().stdout;
    // The last record of a zip file has 22 bytes.
    assert!(book[book.len() - 22..].starts_with(b"PK\x05\x06"));
}
