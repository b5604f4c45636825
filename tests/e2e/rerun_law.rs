//! The law of reruns, on random plans and random changes: with a model that always answers the same
//! request alike, a rerun leaves what a clean run would, and repeats no request.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

use fastrand::Rng;
use serde_json::{Value, json};
use taskloom::{Config, Decision, Engine, Plan, Report, Rerun, RunOptions, RunRequest, RunStatus};
use taskloom_testkit::{MockModel, Reply, Request, Script};

use crate::harness::Project;

const INPUTS: [&str; 3] = ["in/a.txt", "in/b.txt", "in/c.txt"];
const OUTPUTS: [&str; 3] = ["x.txt", "y.txt", "out/z.txt"];

fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

fn identity(request: &Request) -> String {
    let settings = (request.model(), request.json()["seed"].to_string());
    digest((settings, request.system(), request.prompt(), request.tool_results()))
}

/// Carries out an instruction such as `read a; write b`. All that it says depends on all that it saw.
pub fn answer(request: &Request) -> Reply {
    let thought = identity(request);
    let prompt = request.prompt();
    let steps = prompt.split_once("Your task: ").map_or("", |(_, steps)| steps);
    let step = steps.split("; ").nth(request.tool_results().len());
    let (tool, arguments) = match step.and_then(|step| step.split_once(' ')) {
        Some(("read", path)) => ("read_file", json!({"path": path})),
        Some(("search", word)) => ("search_files", json!({"pattern": word})),
        Some(("list", glob)) => ("list_files", json!({"glob": glob})),
        Some(("query", path)) => {
            ("query_table", json!({"sql": format!("SELECT sum(n) FROM '{path}'")}))
        }
        Some(("write", path)) => {
            ("write_file", json!({"path": path, "content": format!("{thought} #\n")}))
        }
        Some(("edit", path)) => {
            ("edit_file", json!({"path": path, "old": "#", "new": format!("{thought} #")}))
        }
        Some(("run", command)) => ("run_command", json!({"command": command})),
        // A bare "done" hides from later tasks that a file has changed.
        _ if steps.contains("write") => return Reply::text("done"),
        _ => return Reply::text(thought),
    };
    Reply::tool_call(tool, arguments)
}

/// A task, with the files that it touches. `*` stands for all.
#[derive(Clone)]
struct Task {
    id: String,
    steps: Vec<String>,
    reads: BTreeSet<&'static str>,
    writes: BTreeSet<&'static str>,
    is_fan_out: bool,
}

struct World {
    random: Rng,
    with_commands: bool,
    project: Project,
    /// What a person has put in the folder.
    inputs: BTreeMap<String, String>,
    tasks: Vec<Task>,
    topic: u8,
    seed: u8,
}

impl World {
    fn new(seed: u64, with_commands: bool, model: &MockModel) -> Self {
        let mut world = Self {
            random: Rng::with_seed(seed),
            with_commands,
            project: Project::new(model),
            inputs: BTreeMap::new(),
            tasks: Vec::new(),
            topic: 0,
            seed: 0,
        };
        INPUTS.iter().chain(&["sums.csv"]).for_each(|path| world.rewrite(path));
        for _ in 0..world.random.usize(2..6) {
            let task = world.random_task();
            world.tasks.push(task);
        }
        world
    }

    fn random_task(&mut self) -> Task {
        let id = format!("t{}", self.random.u32(..));
        let mut task =
            Task { id, steps: Vec::new(), reads: [].into(), writes: [].into(), is_fan_out: false };
        if self.random.u8(..6) == 0 {
            task.steps = vec!["read ${item}".into(), "write copies/${item}".into()];
            return Task {
                reads: ["*"].into(),
                writes: ["copies"].into(),
                is_fan_out: true,
                ..task
            };
        }
        for _ in 0..self.random.usize(1..4) {
            let file = self.random.choice([INPUTS, OUTPUTS].concat()).unwrap();
            let output = self.random.choice(OUTPUTS).unwrap();
            let (step, read, written) =
                match self.random.u8(..if self.with_commands { 11 } else { 8 }) {
                    0 | 1 => (format!("read {file}"), Some(file), None),
                    2 => ("search a".to_owned(), Some("*"), None),
                    3 => ("list *.txt".to_owned(), Some("*"), None),
                    4 => ("query sums.csv".to_owned(), None, None),
                    5 | 6 => (format!("write {output}"), None, Some(output)),
                    7 => (format!("edit {file}"), None, Some(file)),
                    8 => (format!("run cat {file}"), Some(file), None),
                    9 => (
                        format!("run mkdir -p out && cat {file} >> log.txt"),
                        Some(file),
                        Some("log"),
                    ),
                    _ => (format!("run rm -f {output}"), None, Some(output)),
                };
            // The error for a missing file says what the folder holds.
            let may_miss = step.starts_with("read") || step.starts_with("edit");
            task.reads.extend((may_miss && file != INPUTS[0]).then_some("*"));
            // A command's record takes in whatever is written while it runs.
            task.writes.extend(step.starts_with("run").then_some("*"));
            task.steps.push(step);
            task.reads.extend(read);
            task.writes.extend(written);
        }
        task
    }

    /// Tasks that touch the same file are ordered, as a clean run would otherwise have no one result.
    fn plan(&self) -> Plan {
        let meet = |a: &BTreeSet<_>, b: &BTreeSet<_>| {
            a.iter().any(|x| b.iter().any(|y| x == y || *x == "*" || *y == "*"))
        };
        let mut tasks = Vec::new();
        for (position, task) in self.tasks.iter().enumerate() {
            let earlier = self.tasks[..position].iter().filter(|other| {
                meet(&other.writes, &task.reads)
                    || meet(&other.reads, &task.writes)
                    || meet(&other.writes, &task.writes)
            });
            let earlier: Vec<_> = earlier.map(|other| other.id.clone()).collect();
            let mut spec = json!({
                "id": task.id,
                "depends_on": earlier,
                "instruction": task.steps.join("; "),
                "tools": if self.with_commands { vec!["read", "write", "data", "shell"] } else { vec!["read", "write", "data"] },
            });
            if task.is_fan_out {
                let list = format!("{}-files", task.id);
                let call = json!({"tool": "list_files", "arguments": {"path": "in"}});
                tasks.push(json!({"id": list, "call": call}));
                spec["depends_on"].as_array_mut().unwrap().push(list.clone().into());
                spec["for_each"] = format!("${{{list}}}").into();
            }
            tasks.push(spec);
        }
        serde_json::from_value(json!({"goal": format!("Topic {}", self.topic), "tasks": tasks}))
            .unwrap()
    }

    fn rewrite(&mut self, path: &str) {
        let number = self.random.u32(..);
        let text =
            if path.ends_with("csv") { format!("n\n{number}\n") } else { format!("a{number} #\n") };
        self.project.write(path, &text);
        self.inputs.insert(path.to_owned(), text);
    }

    async fn change(&mut self, last: &Report) -> &'static str {
        let input = self.random.choice(INPUTS).unwrap();
        let position = self.random.usize(..self.tasks.len());
        match self.random.u8(..11) {
            0 | 1 => self.rewrite(input),
            2 => self.rewrite("sums.csv"),
            3 => self.rewrite("in/0.txt"),
            4 if input != INPUTS[0] => {
                self.inputs.remove(input);
                _ = fs::remove_file(self.project.workdir().join(input));
            }
            5 => {
                _ = fs::remove_file(
                    self.project.workdir().join(self.random.choice(OUTPUTS).unwrap()),
                )
            }
            6 => drop(self.engine(&self.project).runs().undo(&last.run_id).await.unwrap()),
            7 => {
                self.tasks[position] =
                    Task { id: self.tasks[position].id.clone(), ..self.random_task() }
            }
            8 if self.tasks.len() > 2 => drop(self.tasks.remove(position)),
            9 if self.random.bool() => self.topic += 1,
            9 => self.seed += 1,
            _ => return "nothing",
        }
        "something"
    }

    fn configure(&self, project: &Project) {
        project.configure(&format!("extra_body = {{ seed = {} }}", self.seed));
    }

    fn engine(&self, project: &Project) -> Engine {
        self.configure(project);
        let config = Config::load(project.outside("config.toml")).unwrap();
        Engine::builder(config.home(project.home())).build().unwrap()
    }

    async fn clean_run(&self, project: &Project, is_allowed: bool) -> Report {
        let request = RunRequest::plan(self.plan()).options(options(project, is_allowed));
        let engine = self.engine(project);
        approve_all(&engine, engine.run(request).await.unwrap()).await
    }

    /// Reruns, and now and then interrupts that and either resumes it or reruns it in turn.
    async fn rerun(&mut self, last: &Report) -> Report {
        let engine = self.engine(&self.project);
        let rerun = Rerun::of(last.run_id.clone()).plan(self.plan());
        let mut handle = engine.rerun(rerun).await.unwrap();
        if self.random.u8(..3) == 0 {
            for _ in 0..self.random.usize(..20) {
                handle.next_event().await;
            }
            handle.interrupt();
        }
        let mut report = handle.report().await.unwrap();
        if report.status == RunStatus::Interrupted {
            // A write that was under way has no known outcome, which is for a person to settle.
            let resumed = engine.resume(&report.run_id, RunOptions::default()).await.unwrap();
            report = resumed.report().await.unwrap();
        }
        approve_all(&engine, report).await
    }
}

fn options(project: &Project, is_allowed: bool) -> RunOptions {
    let options = RunOptions::default().workdir(project.workdir()).memory(false);
    if is_allowed { options.allow("write").allow("shell") } else { options }
}

async fn approve_all(engine: &Engine, mut report: Report) -> Report {
    while report.status == RunStatus::Paused
        && report.approvals.iter().all(|it| !it.outcome_unknown)
    {
        assert!(report.approvals.iter().all(|it| !it.overwrites_edit), "nobody edited an output");
        engine.runs().decide(&report.run_id, None, Decision::Approve).await.unwrap();
        let resumed = engine.resume(&report.run_id, RunOptions::default()).await.unwrap();
        report = resumed.report().await.unwrap();
    }
    report
}

fn files_in(folder: &Path, prefix: &str) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        match fs::read_to_string(entry.path()) {
            Ok(text) => drop(files.insert(name, text)),
            Err(_) => files.extend(files_in(&entry.path(), &format!("{name}/"))),
        }
    }
    files
}

fn results(report: &Report) -> Value {
    let tasks = report.tasks.iter().map(|task| json!([task.id, task.status, task.output]));
    json!([report.status, report.answer, Vec::from_iter(tasks)])
}

/// What one seed's reruns came to. Each breach comes with its case.
#[derive(Default)]
struct Verdict {
    reused_tasks: usize,
    /// The reruns that left something other than a clean run.
    wrong: Vec<String>,
    /// The reruns that paid for something again.
    wasteful: Vec<String>,
}

async fn try_seed(seed: u64, with_commands: bool) -> Verdict {
    let mut verdict = Verdict::default();
    let model = Script::from_fn(answer).start().await;
    let mut world = World::new(seed, with_commands, &model);
    let is_allowed = !seed.is_multiple_of(3);
    let mut last = world.clean_run(&world.project, is_allowed).await;
    let mut paid_for: HashSet<_> = model.requests().iter().map(identity).collect();
    for round in 0..4 {
        let change = world.change(&last).await;
        let before = model.requests().len();
        last = world.rerun(&last).await;
        if last.status == RunStatus::Paused {
            break;
        }
        let case = format!("seed {seed}, round {round}: {:#}", json!([world.plan(), last]));
        let sent: Vec<_> = model.requests()[before..].iter().map(identity).collect();
        if sent.iter().any(|it| paid_for.contains(it) || change == "nothing") {
            verdict.wasteful.push(case.clone());
        }

        let clean = Project::new(&model);
        world.inputs.iter().for_each(|(path, text)| _ = clean.write(path, text));
        let before = model.requests().len();
        let expected = results(&world.clean_run(&clean, true).await);
        if results(&last) != expected {
            verdict.wrong.push(format!("a clean run gives {expected:#}; {case}"));
        }
        paid_for = model.requests()[before..].iter().map(identity).collect();
        let [files, expected] = [&world.project, &clean].map(|it| files_in(&it.workdir(), ""));
        for path in files.keys().chain(expected.keys()) {
            // Without a waiver, the run can only name what it would have to clear away.
            let is_named = !is_allowed && last.warnings.iter().any(|it| it.contains(path));
            if !is_named && files.get(path) != expected.get(path) {
                verdict.wrong.push(format!("{path} differs; {case}"));
            }
        }
        verdict.reused_tasks += last.tasks.iter().filter(|task| task.reused).count();
    }
    verdict
}

pub fn seeds() -> u64 {
    std::env::var("TASKLOOM_TEST_SEEDS").map_or(30, |count| count.parse().unwrap())
}

async fn check_the_law(with_commands: bool) {
    let mut reused_tasks = 0;
    for seed in 0..seeds() {
        let verdict = try_seed(seed, with_commands).await;
        assert!(verdict.wrong.is_empty(), "{}", verdict.wrong[0]);
        assert!(verdict.wasteful.is_empty(), "a request was repeated; {}", verdict.wasteful[0]);
        reused_tasks += verdict.reused_tasks;
    }
    assert!(reused_tasks as u64 > seeds());
}

#[tokio::test]
async fn a_rerun_gives_what_a_clean_run_would() {
    check_the_law(false).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn it_does_so_with_sandboxed_commands_too() {
    check_the_law(true).await;
}
