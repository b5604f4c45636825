//! Each example, by the command that its README gives. The scripted model knows no answer: it
//! builds its replies from what the tools return.

use std::{fs, path::Path};

use regex::Regex;
use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply, Request, Script};

use crate::harness::{Output, Process, Project, assert_has, executor, role, task};

const README: &str = include_str!("../../examples/README.md");

/// A project that holds a copy of one example.
struct Example {
    name: &'static str,
    project: Project,
}

impl Example {
    fn new(name: &'static str, model: &MockModel) -> Self {
        let project = Project::new(model);
        let folder = Path::new("examples").join(name);
        copy(&project, &folder);
        if let Some(own) = project.read(folder.join("config.toml")) {
            project.configure(own.strip_prefix("[model]").unwrap());
            let merged = fs::read(project.outside("config.toml")).unwrap();
            project.write(folder.join("config.toml"), merged);
        }
        Self { name, project }
    }

    /// Runs one of the example's commands in a shell, with `--json`.
    async fn run(&self, index: usize) -> Output {
        let section = README.split("\n## ").find(|text| text.starts_with(self.name)).unwrap();
        let block = section.split("```sh\n").nth(index + 1).unwrap();
        let line = block.split("\n```").next().unwrap();
        let script = format!("taskloom() {{ \"$0\" \"$@\" --json; }}\n{line}");
        let mut shell =
            self.project.program("sh", &["-c", &script, env!("CARGO_BIN_EXE_taskloom")]);
        Process::spawn(&mut shell).finish().await
    }

    fn data(&self, file: &str) -> String {
        self.project.read(format!("examples/{}/data/{file}", self.name)).unwrap()
    }
}

pub fn copy(project: &Project, path: &Path) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    match fs::read_dir(&source) {
        Ok(entries) => entries.for_each(|it| copy(project, &path.join(it.unwrap().file_name()))),
        Err(_) => _ = project.write(path, fs::read(source).unwrap()),
    }
}

/// The first group of each match.
fn all(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[track_caller]
fn first(pattern: &str, text: &str) -> String {
    all(pattern, text).into_iter().next().unwrap_or_else(|| panic!("no {pattern} in {text}"))
}

fn calculate(expression: String) -> Reply {
    Reply::tool_call("calculator", json!({"expression": expression}))
}

fn read(path: &str) -> Reply {
    Reply::tool_call("read_file", json!({"path": path}))
}

/// A planner that gives the goal to one task, and an executor that acts on its results so far.
async fn one_task(tools: Value, act: fn(&Request, &[String]) -> Reply) -> MockModel {
    let plan = json!({"tasks": [{"id": "only", "instruction": "Do it.", "tools": tools}]});
    Script::new()
        .on(role("planner"), Reply::json(plan))
        .on_fn(role("executor"), move |request| act(request, &request.tool_results()))
        .start()
        .await
}

/// The sum that a quote's text calls for.
pub fn quote_total(quote: &str) -> String {
    let lines = all(r"(?m),(\d+,[\d.]+)$", quote);
    if !lines.is_empty() {
        return lines.join("+").replace(',', "*");
    }
    let (count, price) = (first(r"for (\d+)", quote), first(r"price: EUR ([\d.]+)", quote));
    let delivery = all(r"Delivery: EUR ([\d.]+)", quote).pop().unwrap_or("0".into());
    format!("{count} * {price} * (1 - {}) + {delivery}", first(r"Discount: (\d+%)", quote))
}

#[tokio::test]
async fn quotes_in_three_formats_are_compared_by_their_totals() {
    let model = Script::new()
        .on_fn(role("planner"), |request| {
            let tasks = all(r"(?m)^(\w+\.\w+)$", &request.prompt()).into_iter().map(|file| {
                json!({"id": first(r"(\w+)", &file), "instruction": file, "tools": ["read", "math"]})
            });
            Reply::json(json!({"tasks": tasks.collect::<Vec<_>>()}))
        })
        .on_fn(role("executor"), |request| match &request.tool_results()[..] {
            [] => read(&first("Your task: (.+)", &request.prompt())),
            [quote] => calculate(quote_total(quote)),
            [quote, .., total] => format!("{} costs {total}", first("(.+): quote", quote)).into(),
        })
        .on_fn(role("aggregator"), |request| {
            let mut offers = all(r"(.+ costs \d+)", &request.prompt());
            offers.sort_by_key(|offer| first(r"(\d+)", offer).parse::<u32>().unwrap());
            offers.join("; ").into()
        })
        .start()
        .await;

    let report = Example::new("quotes", &model).run(0).await.exits(0).json();

    let ranking = "Cobalt Seating costs 9504; Acme Office costs 9883; Birch & Co costs 10488";
    assert_eq!(report["answer"], ranking);
}

#[tokio::test]
async fn weather_comes_from_the_sample_table_and_time_from_the_clock() {
    let model = one_task(json!(["data", "time"]), |request, results| match results {
        [] => {
            let sql = "SELECT a.时区, a.气温 - b.气温 FROM data a, data b \
                       WHERE a.城市 = '东京' AND b.城市 = '北京'";
            let path = first(r"(\S+\.csv)", &request.system());
            Reply::tool_call("query_table", json!({"path": path, "sql": sql}))
        }
        [row] => Reply::tool_call("current_time", json!({"timezone": first(r"(Asia/\w+)", row)})),
        [row, .., now] => format!("{now}，东京暖和 {} 度", first(r"Tokyo\W+(\d+)", row)).into(),
    })
    .await;

    let report = Example::new("weather", &model).run(0).await.exits(0).json();

    assert_has(report["answer"].clone(), "东京暖和 7 度");
    assert_has(report["answer"].clone(), "+09:00");
}

#[tokio::test]
async fn support_looks_an_order_up_with_a_program() {
    let model = one_task(json!(["support"]), |request, results| match results {
        [] => Reply::tool_call(
            "query_order",
            json!({"order_id": first(r"(A\d+)", &request.prompt())}),
        )
        .and_call("shop_rules", json!({}))
        .and_call("query_order", json!({"order_id": "A999"})),
        _ => results.join("\n").into(),
    })
    .await;

    let report = Example::new("support", &model).run(0).await.exits(0).json();

    let answer = report["answer"].as_str().unwrap();
    for fact in ["A002,headphones,shipped", "within 30 days", "There is no order A999"] {
        assert_has(answer, fact);
    }
    assert!(!answer.contains("A001"));
}

#[tokio::test]
async fn a_room_is_booked_only_after_approval() {
    let model = one_task(json!(["rooms"]), |_, results| match results {
        [] => Reply::tool_call("free_rooms", json!({"slot": "Tue 10:00"})),
        [free] => {
            let room = first(r"(\w+): (?:[6-9]|\d\d) seats", free);
            Reply::tool_call("book_room", json!({"room": room, "slot": "Tue 10:00"}))
        }
        [.., booked] => booked.clone().into(),
    })
    .await;
    let example = Example::new("booking", &model);
    let before = example.data("bookings.csv");

    let paused = example.run(0).await.exits(4).json();
    assert_eq!(paused["approvals"][0]["tool"], "book_room");
    assert_eq!(example.data("bookings.csv"), before);

    example.project.taskloom(&["approve", "last"]).await.exits(0);
    assert_has(example.project.taskloom(&["resume", "last"]).await.exits(0).stdout, "Booked Cedar");
    assert_eq!(example.data("bookings.csv"), before + "Cedar,Tue 10:00\n");
}

#[tokio::test]
async fn the_tutor_is_sent_back_until_it_uses_the_calculator() {
    let model = Script::new()
        .once(role("executor"), "I guess 20 and 15.")
        .on_fn(role("executor").system("ten-year-old"), |request| {
            let count = |what| first(&format!(r"(\d+) {what}"), &request.prompt());
            match &request.tool_results()[..] {
                [] => calculate(format!("({} - 2 * {}) / 2", count("feet"), count("heads"))),
                [rabbits] => calculate(format!("{} - {rabbits}", count("heads"))),
                [rabbits, .., chickens] => format!("{chickens} chickens, {rabbits} rabbits").into(),
            }
        })
        .start()
        .await;

    let report = Example::new("tutor", &model).run(0).await.exits(0).json();

    assert_eq!(report["answer"], "23 chickens, 12 rabbits");
}

#[tokio::test]
async fn a_note_from_one_run_answers_the_next() {
    let plan =
        |tools| Reply::json(json!({"tasks": [{"id": "a", "instruction": "Go.", "tools": tools}]}));
    let model = Script::new()
        .on(role("planner").prompt("Goal: Read"), plan(json!(["read", "memory"])))
        .on(role("planner"), plan(json!(["memory"])))
        .on_fn(role("executor").offers("read_file"), |request| match &request.tool_results()[..] {
            [] => read("meeting.txt"),
            [notes] => Reply::tool_call("remember", json!({"text": first("Decided: (.+)", notes)})),
            _ => "Noted.".into(),
        })
        .on_fn(role("executor"), |request| match request.tool_results().pop() {
            None => Reply::tool_call("recall", json!({"query": "office move"})),
            Some(recalled) => recalled.into(),
        })
        .on(role("summarizer"), "A run ended.")
        .start()
        .await;
    let example = Example::new("notes", &model);

    example.run(0).await.exits(0);
    let report = example.run(1).await.exits(0).json();

    assert_has(report["answer"].clone(), "Priya owns the office move, which is on 14 March");
}

#[tokio::test]
async fn a_report_is_rerun_only_for_the_file_that_changed() {
    let model = Script::new()
        .on_fn(executor("List"), |request| match request.tool_results().pop() {
            None => Reply::tool_call("list_files", json!({"glob": "*.csv"})),
            Some(listing) => Reply::json(json!({"files": all(r"(\w+\.csv)", &listing)})),
        })
        .on_fn(executor("Add up the amounts"), |request| {
            let path = first(r"amounts in (\S+)", &request.prompt());
            let Some(sum) = request.tool_results().pop() else {
                let query = json!({"path": path, "sql": "SELECT sum(amount) FROM data"});
                return Reply::tool_call("query_table", query);
            };
            format!(r#"{{"region": "{path}", "sales": {}}}"#, first(r"(?m)^([\d.]+)$", &sum)).into()
        })
        .on_fn(role("executor"), |request| match request.tool_results().pop() {
            None => calculate(all(r#""sales": ?([\d.]+)"#, &request.prompt()).join("+")),
            Some(total) => format!("Total: {total}").into(),
        })
        .on_fn(role("aggregator"), |request| first("(Total: .+)", &request.prompt()).into())
        .start()
        .await;
    let example = Example::new("report", &model);

    assert_eq!(example.run(0).await.exits(0).json()["answer"], "Total: 7171.25");
    let rerun = example.run(1).await.exits(0).json();

    assert_eq!(rerun["answer"], "Total: 7271.25");
    let reused = ["list", "region.0", "region.1", "region.2", "total"];
    let reused = reused.map(|id| task(&rerun, id)["reused"] == true);
    assert_eq!(reused, [true, false, true, true, false]);
}

async fn mend_the_repository(config: &str) {
    let edit = |old: &str, new: &str| {
        Reply::tool_call("edit_file", json!({"path": "slug.sh", "old": old, "new": new}))
    };
    let model = Script::from_fn(move |request| match &request.tool_results()[..] {
        [] => read("slug.sh"),
        [source] => {
            let pipe = first(r"(\| tr .+)", source);
            edit(&pipe, &format!("| tr A-Z a-z {pipe}"))
        }
        [_, _] if request.last_user().contains("is 'two--spaces'") => edit("tr ' '", "tr -s ' '"),
        _ => "Mended.".into(),
    })
    .start()
    .await;
    let example = Example::new("repository", &model);
    example.project.configure(config);

    example.run(0).await.exits(0);

    assert_has(example.data("slug.sh"), "| tr A-Z a-z | tr -s ' ' '-'");
}

#[tokio::test]
async fn failing_tests_go_back_to_the_agent_with_the_sandbox_turned_off() {
    mend_the_repository("[shell]\nsandbox = \"none\"").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn failing_tests_go_back_to_the_agent_from_the_sandbox() {
    mend_the_repository("").await;
}

#[tokio::test]
async fn the_quick_start_uses_a_configured_endpoint_and_passes_its_arguments_on() {
    let model = one_task(json!(["read"]), |_, results| {
        results.first().map_or_else(|| read("alder-birchwood.txt"), Reply::text)
    })
    .await;
    let project = Project::new(&model);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/quickstart.sh");
    let mut command = project.program("sh", &[script, "--json"]);
    command.env("TASKLOOM_BIN", env!("CARGO_BIN_EXE_taskloom"));

    let report = Process::spawn(&mut command).finish().await.exits(0).json();

    assert_has(report["answer"].clone(), "Birchwood Labs LLC");
}

#[tokio::test]
async fn contracts_become_a_workbook_and_a_count() {
    let script = Script::new().on_fn(role("executor"), crate::tutorial::read_contract);
    let model = script.otherwise(Reply::text("merged")).start().await;
    let example = Example::new("contracts", &model);

    let report = example.run(0).await.exits(0).json();

    assert_eq!(task(&report, "delaware")["output"], "n\n2");
    assert_eq!(report["files"][0]["path"], "contracts.xlsx");
}

#[tokio::test]
async fn review_has_two_specialists_on_their_own_models_and_asks_one_question() {
    let lawyer = Script::from_fn(|request| match &request.tool_results()[..] {
        _ if request.model() == "aggregator" => Reply::text(request.prompt()),
        [] => Reply::tool_call("ask_user", json!({"question": "Which party are you?"})),
        [party, ..] => {
            Reply::text(format!("For {party}: {}", first("(3\\. .*)", &request.prompt())))
        }
    })
    .start()
    .await;
    let clerk = Script::from_fn(|request| match &request.tool_results()[..] {
        [] => {
            let figure = |pattern| first(pattern, &request.prompt()).replace(',', "");
            calculate(format!(
                "{} * {} + {}",
                figure(r"is (\d+) months"),
                figure(r"pays ([\d,]+)"),
                figure(r"([\d,]+) once")
            ))
        }
        [total, ..] => Reply::text(total),
    })
    .start()
    .await;
    let example = Example::new("review", &lawyer);
    let path = "examples/review/config.toml";
    let config = example.project.read(path).unwrap();
    example.project.write(
        path,
        config.replace(
            "# base_url = \"http://127.0.0.1:8080/v1",
            &format!("base_url = \"{}", clerk.base_url()),
        ),
    );

    let paused = example.run(0).await.exits(4).json();
    assert_has(task(&paused, "cost")["output"].clone(), "37000");
    let report = example.run(1).await.exits(0).json();
    assert_has(task(&report, "risks")["output"].clone(), "The Customer");
    assert_has(report["answer"].clone(), "may raise the monthly fee");
    assert_eq!(
        (clerk.requests().len(), &report["usage_by_agent"]["lawyer"]["model_calls"]),
        (2, &json!(2))
    );
}

#[tokio::test]
async fn survey_plans_for_the_files_that_each_affected_service_has() {
    let model = Script::from_fn(|request| {
        let prompt = request.prompt();
        if request.model() == "planner" {
            let folder = first(r"files in (\w+)/", &prompt);
            let files = all(&format!(r"{folder}/(\w+\.txt)"), &prompt);
            let read = |name: &String| json!({"id": name.replace('.', "_"), "call": {"tool": "read_file", "arguments": {"path": format!("{folder}/{name}")}}});
            Reply::json(json!({"tasks": Vec::from_iter(files.iter().map(read))}))
        } else if prompt.contains("Your task: List") {
            Reply::json(json!(all(r"See (\w+)/", &prompt)))
        } else {
            Reply::json(json!({"cause": first(r"((Nightly|A certificate)[^.]*)", &prompt)}))
        }
    }).start().await;

    let report = Example::new("survey", &model).run(0).await.exits(0).json();

    assert_has(task(&report, "causes.0")["output"]["cause"].clone(), "filled the disk");
    assert_eq!(task(&report, "causes.1.postmortem_txt")["status"], "completed");
    assert_eq!(model.matching(role("planner")).len(), 2);
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn a_skill_makes_a_memo_with_a_chart() {
    let model = one_task(json!(["skills", "write", "shell"]), |_, results| match results {
        [] => Reply::tool_call("load_skill", json!({"name": "memo"})),
        [_] => {
            let sql = "SELECT region, sum(amount) AS sales FROM 'sales.csv' GROUP BY 1";
            Reply::tool_call("write_table", json!({"path": "chart.csv", "sql": sql}))
        }
        [_, _] => {
            Reply::tool_call("write_file", json!({"path": "memo.txt", "content": "Sales\nN > S"}))
        }
        [skill, _, _] => {
            let command = first("`(python3 .+?)`", skill)
                .replace("SKILL_FOLDER", &first(r"(\S*\.agents/skills/memo)", skill));
            Reply::tool_call("run_command", json!({"command": command}))
        }
        _ => "It is in memo.html.".into(),
    })
    .await;
    let example = Example::new("memo", &model);

    example.run(0).await.exits(0);

    let memo = example.data("memo.html");
    assert_has(&*memo, "<p>N &gt; S</p>");
    assert_eq!(all(r">([\d,.]+)</text>", &memo), ["12,900.75", "8,350.00", "1,275.75"]);
}
