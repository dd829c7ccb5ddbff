use basalt_api::{Kind, Quantity};
use basalt_manifests::{Column, DateOrder, Error, JobTables, Manifests, NodeShape};
use serde_json::json;

use crate::support::{Folder, pods};

const CLEAN: &str = "\
id,user,submit,runtime,gpus
7,ana,2025-01-31T23:00:00,5400,16
8,bo,2025-02-01T00:30:00,93784,1
";

fn read_with(text: &str, options: JobTables) -> Result<Manifests, Error> {
    let folder = Folder::new();
    let nodes = options.nodes.or(Some(NodeShape { count: 4, gpus: 8, cpus: None, memory: None }));
    Manifests::read_with(&[], &JobTables { paths: vec![folder.file("jobs.csv", text).into()], nodes, ..options })
}

/// Each pod's name, arrival, run time and request.
fn described(manifests: &Manifests) -> Vec<String> {
    let jobs = || manifests.objects.iter().filter(|it| it.kind() == Kind::Job).map(|it| it.metadata());
    let pods = pods(manifests).into_iter().map(|pod| {
        let job = jobs().find(|job| job.name == pod.metadata.owner_references[0].name).unwrap();
        let arrival = job.annotations.get("basalt.sh/arrival").unwrap();
        let runtime = pod.metadata.annotations.get("basalt.sh/runtime").unwrap();
        let request = json!(pod.spec.containers[0].resources.requests);
        format!("{}/{} {arrival} {runtime} {request}", pod.metadata.namespace, pod.metadata.name)
    });
    pods.collect()
}

fn jobs(text: &str) -> Vec<String> {
    described(&read_with(text, JobTables::default()).unwrap_or_else(|error| panic!("{error}\n{text}")))
}

#[test]
fn a_row_becomes_a_gang_of_as_few_pods_as_the_nodes_allow() {
    let expected = [
        r#"ana/job-7-0 0.000s 5400.000s {"nvidia.com/gpu":"8"}"#,
        r#"ana/job-7-1 0.000s 5400.000s {"nvidia.com/gpu":"8"}"#,
        r#"bo/job-8-0 5400.000s 93784.000s {"nvidia.com/gpu":"1"}"#,
    ];
    assert_eq!(jobs(CLEAN), expected);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let dated = |first, second| CLEAN.replace("2025-01-31T23:00:00", first).replace("2025-02-01T00:30:00", second);
    let timed = |first, second| CLEAN.replace("5400", first).replace("93784", second);
    for variant in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("sep=;\nJobs of January;;;;\n\n{};;;;\nTotal;;;99184;17\n", CLEAN.replace(',', ";")),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        CLEAN.replace("id,user,submit,runtime,gpus", "Job ID,User,Submit Time,Duration (s),Num_GPUs"),
        timed("\"5,400\"", "\"93,784\""),
        CLEAN.replace(',', ";").replace("5400", "5.400").replace("93784", "93.784,0"),
        timed("1:30:00", "1-02:03:04"),
        timed("1h30m", "\"1 day, 2:03:04\""),
        dated("1738364400", "1738369800"),
        dated("45688.75", "45688.8125").replace("submit", "submit (days)"),
        dated("1738364400000", "1738369800000"),
        dated("1/31/2025 11:00 PM", "2/1/2025 12:30 AM"),
        dated("31/01/25 23:00", "01/02/25 0:30"),
        dated("31.01.2025 23:00:00", "01.02.2025 00:30:00"),
        dated("31-Jan-2025 23:00", "\"February 1, 2025 00:30\""),
        dated("2025-01-31 23:00:00 UTC", "2025-02-01T02:30:00+02:00"),
    ] {
        assert_eq!(jobs(&variant), jobs(CLEAN), "{variant}");
    }
}

#[test]
fn sacct_s_steps_and_jobs_that_never_ran_are_left_out() {
    let parsable = "\
JobID|User|Submit|Start|End|Timelimit|AllocTRES
7|ana|2025-01-31T23:00:00|2025-02-01T01:00:00|2025-02-01T02:30:00|1-00:00:00|cpu=64,gres/gpu:a100=16,gres/gpu=16,mem=1T,node=2
7.batch||2025-02-01T01:00:00|2025-02-01T01:00:00|2025-02-01T02:30:00||cpu=32,gres/gpu=8,node=1
7.0||2025-02-01T01:00:00|2025-02-01T01:00:00|2025-02-01T02:30:00||cpu=64,gres/gpu=16,node=2
9|bo|2025-02-01T00:00:00|None|2025-02-01T00:10:00|Partition_Limit|
8|bo|2025-02-01T00:30:00|2025-02-01T00:30:00|2025-02-02T02:33:04|UNLIMITED|cpu=4,gres/gpu:a100=1,mem=8G,node=1
";
    let fixed = "\
JobID     User              Submit    Elapsed          AllocTRES
------- ------ ------------------- ---------- ------------------
7          ana 2025-01-31T23:00:00   01:30:00 gres/gpu=16,node=2
7.batch        2025-01-31T23:00:00   01:30:00  gres/gpu=8,node=1
8           bo 2025-02-01T00:30:00 1-02:03:04  gres/gpu=1,node=1
";
    assert_eq!([jobs(parsable), jobs(fixed)], [jobs(CLEAN), jobs(CLEAN)]);
    let nodes = NodeShape { count: 2, gpus: 8, cpus: Some(Quantity::from_whole(64)), memory: "1Ti".parse().ok() };
    let manifests = read_with(parsable, JobTables { nodes: Some(nodes), ..JobTables::default() }).unwrap();
    assert!(described(&manifests)[0].ends_with(r#"{"cpu":"32","memory":"512Gi","nvidia.com/gpu":"8"}"#));
    assert_eq!(pods(&manifests)[0].metadata.annotations.get("basalt.sh/expected-runtime"), Some("86400.000s"));
    assert!(manifests.notes.iter().any(|note| note.starts_with("left out 1 jobs")), "{:?}", manifests.notes);
}

#[test]
fn flags_name_a_column_and_settle_a_date() {
    let text = "Queued,Took (min),Nodes,Team\n01/02/2025,90,2,vision\n02/02/2025,1,1,speech\n";
    let headings = [(Column::Submit, "queued"), (Column::Runtime, "Took (min)"), (Column::Queue, "Team")];
    let options = JobTables {
        headings: headings.map(|(column, text)| (column, text.to_owned())).to_vec(),
        ..JobTables::default()
    };
    let message = read_with(text, options.clone()).unwrap_err().to_string();
    assert!(
        message.ends_with(
            r#":2:1: Queued is "01/02/2025": the day could be first or the month; give --date-order dmy or mdy"#
        ),
        "{message}"
    );
    let manifests = read_with(text, JobTables { date_order: Some(DateOrder::DayFirst), ..options }).unwrap();
    assert_eq!(described(&manifests)[2], r#"default/job-2-0 86400.000s 60.000s {"nvidia.com/gpu":"8"}"#);
    assert_eq!(manifests.objects.iter().filter(|it| it.kind() == Kind::Queue).count(), 2);
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    for (text, expected) in [
        (CLEAN.replace("93784", "soon"), r#"jobs.csv:3:1: runtime is "soon""#),
        (format!("A title\n\n{}", CLEAN.replace("\n8,", "\n\n8,").replace(",1\n", ",-1\n")), "jobs.csv:6:1: gpus is"),
        (CLEAN.replace("01-31", "02-31"), "jobs.csv:2:1: submit is"),
        (CLEAN.replace("5400", "90:00"), "[DAYS-]HH:MM:SS"),
        (CLEAN.replace("5400", "5,400"), "jobs.csv:2:1: the row has 6 cells under 5 headings"),
        (CLEAN.replace(',', ";").replace("5400", "5.400"), "thousands or a fraction"),
        (CLEAN.replace(",16", ","), "the row has no GPUs"),
        (CLEAN.replace(",16", ",99999999"), "jobs.csv:2: Job ana/job-7: it asks for too many pods"),
        (CLEAN.replace("submit", "when"), "--column submit=HEADING"),
        ("submit|elapsed|alloctres\n0|1|billing=8+".to_owned(), "--parsable2"),
        ("submit,runtime,gpus\n45670.5,60,1".to_owned(), "end its heading in (s) or (days)"),
        ("1,2,3".to_owned(), "no line names the columns"),
    ] {
        let message = read_with(&text, JobTables::default()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
