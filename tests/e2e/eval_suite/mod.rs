//! The suites that we ship: answers worked out from their data pass every check, and every check fails
//! on some wrong answer. Nothing here reads an expected value from a suite.

mod unseen;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use jiff::civil::Date;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use taskloom_testkit::{Reply, Script};

use crate::{examples::quote_total, harness::Project};

const EVALS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/evals");
const BRANCHES: [&str; 4] = ["north", "south", "east", "west"];

/// The calls that an agent makes, one a turn, and then its answer.
#[derive(Clone)]
struct Work(Vec<(&'static str, Value)>, String);

fn say(answer: impl ToString) -> Work {
    Work(Vec::new(), answer.to_string())
}

fn money(amount: f64) -> Work {
    say(format!("{amount:.2}"))
}

fn write(path: &str, content: String) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content}))
}

fn text(path: &str) -> String {
    fs::read_to_string(format!("{EVALS}/data/{path}")).unwrap()
}

/// The rows after the first.
fn rows(path: &str, separator: char) -> Vec<Vec<String>> {
    text(path).lines().skip(1).map(|row| row.split(separator).map(Into::into).collect()).collect()
}

fn number(text: &str) -> f64 {
    text.parse().unwrap()
}

fn numbers(text: &str) -> Vec<f64> {
    Regex::new(r"\d+(\.\d+)?").unwrap().find_iter(text).map(|it| number(it.as_str())).collect()
}

/// The key whose amounts add up to the most, and that sum.
fn top<K: Ord + ToString>(amounts: impl IntoIterator<Item = (K, f64)>) -> Work {
    let mut sums = BTreeMap::new();
    amounts.into_iter().for_each(|(key, amount)| *sums.entry(key).or_insert(0.0) += amount);
    let (key, sum) = sums.into_iter().max_by(|a, b| f64::total_cmp(&a.1, &b.1)).unwrap();
    say(format!("{}: {sum:.2}", key.to_string()))
}

fn sales(branch: &str) -> f64 {
    rows(&format!("branches/{branch}.csv"), ',').iter().map(|row| number(&row[1])).sum()
}

/// Each lease's file, tenant, first day and monthly rent, read off its wording.
fn leases() -> Vec<(String, String, Date, f64)> {
    let pattern = |alternatives: &str| Regex::new(alternatives).unwrap();
    let name = r"(\w+ \w+ (?:Ltd|AS|GmbH))";
    let tenant = pattern(&format!(r"(?:to |tenant is |unit \d+, ){name}|{name} takes"));
    let start = pattern(r"(?:from|keys on|starts on) (\d[\w -]+|\w+ \d+, \d+)");
    let rent = pattern(r"(The rent is|lowered to|owes|year's rent is) ([\d,]+)");
    let read = |file: String| {
        let lease = text(&format!("leases/{file}"));
        let tenant = tenant.captures(&lease).unwrap().iter().flatten().nth(1).unwrap().as_str();
        let start = &start.captures(&lease).unwrap()[1];
        let start =
            ["%d %B %Y", "%B %d, %Y", "%F"].iter().find_map(|it| Date::strptime(it, start).ok());
        let rent = rent.captures(&lease).unwrap();
        let months = match &rent[1] {
            "owes" => 3.0,
            "year's rent is" => 12.0,
            _ => 1.0,
        };
        (file, tenant.to_owned(), start.unwrap(), number(&rent[2].replace(',', "")) / months)
    };
    (1..=200).map(|n| read(format!("lease-{n:03}.txt"))).collect()
}

/// The rent of the leases of one country that began before `year`.
fn rent_in(country: &str, year: f64) -> f64 {
    let tenants = text("leases/tenants.csv");
    let leases = leases().into_iter().filter(|(_, tenant, start, _)| {
        tenants.contains(&format!("{tenant},{country}")) && f64::from(start.year()) < year
    });
    leases.map(|(.., rent)| rent).sum()
}

fn right_work(name: &str, goal: &str, quotes: &[(String, f64)]) -> Work {
    let given = numbers(goal);
    let calculated = |value| Work(vec![("calculator", json!({"expression": "1"}))], money(value).1);
    let orders = rows("shop/orders.csv", ',');
    let shipped = orders.iter().filter(|order| order[6] == "shipped");
    let shipped = shipped.map(|order| (&order[2], number(&order[4]) * number(&order[5])));
    let log = text("logs/app.log");
    let errors =
        log.lines().map(|line| Vec::from_iter(line.split(' '))).filter(|l| l[1] == "ERROR");
    let invoices = (1..=50).map(|n| text(&format!("invoices/inv-{n:03}.txt")));
    let line = |invoice: &str, at| invoice.lines().nth(at).unwrap().to_owned();
    let amount = |invoice: &str| numbers(invoice)[1];
    match name {
        "product" => calculated(given[0] * given[1]),
        "discount" => calculated(given[0] * (1.0 - given[1] / 100.0)),
        "interest" => calculated(given[0] * (1.0 + given[2] / 100.0).powf(given[1])),
        "setting" => say(numbers(text("office/settings.ini").split_once("[backup]").unwrap().1)[0]),
        "order-lookup" => {
            say(orders.iter().find(|it| number(&it[0]) == given[0]).unwrap().join(" "))
        }
        "order-count" => say(orders.iter().filter(|order| order[6] == "returned").count()),
        "revenue" => money(shipped.map(|(_, value)| value).sum()),
        "best-customer" => top(shipped),
        "messy-table" => {
            let expenses = rows("expenses/may.csv", ';');
            let travel = expenses.iter().filter(|row| row.contains(&"travel".into()));
            money(travel.map(|row| number(&row[2].replace('.', "").replace(',', "."))).sum())
        }
        "json-payroll" => {
            let staff = text("office/staff.json");
            let team = staff.lines().filter(|person| person.contains("\"build\""));
            money(team.map(|person| numbers(person).iter().product::<f64>()).sum())
        }
        "chinese-stock" => {
            let stock = rows("warehouse/库存.csv", ',');
            let value: f64 = stock.iter().map(|row| number(&row[1]) * number(&row[2])).sum();
            say(format!("总价值是{value}元"))
        }
        "log-errors" => say(errors.filter(|error| error[2] == "billing").count()),
        "log-slowest" => top(errors.map(|error| (error[0], number(error[4])))),
        "join" => {
            let customers = text("shop/customers.csv");
            let norway = shipped.filter(|(who, _)| customers.contains(&format!("{who},Norway")));
            money(norway.map(|(_, value)| value).sum())
        }
        "travel-claim" => {
            let [rule, claim] = ["office/travel.md", "office/claim.txt"].map(|f| numbers(&text(f)));
            money(claim[0] * rule[0] + claim[1] * claim[2].min(rule[1]) + claim[3] * rule[2])
        }
        "route" => {
            let stops = std::iter::successors(Some(text("route/depot.txt")), |stop| {
                let next = stop.split_whitespace().last().filter(|next| *next != "none")?;
                Some(text(&format!("route/{next}")))
            });
            money(stops.map(|stop| numbers(&stop)[0]).sum())
        }
        "branch-gap" => {
            let lowest = BRANCHES.map(sales).into_iter().fold(f64::MAX, f64::min);
            top(BRANCHES.map(|branch| (branch, sales(branch) - lowest)))
        }
        "quotes" => {
            let (supplier, total) = quotes.iter().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            say(format!("{supplier}: {total}"))
        }
        "largest-invoice" => top(invoices.map(|it| (line(&it, 0), amount(&it)))),
        "top-supplier" => top(invoices.map(|it| (line(&it, 1), amount(&it)))),
        "unpaid-invoices" => {
            let unpaid = Regex::new("outstanding|Not paid|remains due").unwrap();
            money(invoices.filter(|it| unpaid.is_match(it)).map(|it| amount(&it)).sum())
        }
        "lease-table" => {
            let row = |(file, tenant, start, rent)| format!("{file},{tenant},{start},{rent}\n");
            let rows: String = leases().into_iter().map(row).collect();
            let table = format!("file,tenant,start,rent\n{rows}");
            Work(vec![write("leases.csv", table)], "Done.".into())
        }
        "lease-join" => money(rent_in("Norway", f64::MAX)),
        "lease-review" => {
            let memo = numbers(&text("leases/memo.md"));
            money(rent_in("Ireland", memo[0]) * memo[1] / 100.0)
        }
        "my-branch" => {
            let question = ("ask_user", json!({"question": "Which branch is yours?"}));
            Work(vec![question], money(sales("south")).1)
        }
        "write-total" => Work(vec![write("total.txt", money(sales("north")).1)], "Done.".into()),
        "write-summary" => {
            let table = BRANCHES.map(|branch| format!("{branch},{:.2}\n", sales(branch))).concat();
            Work(vec![write("summary.csv", table)], "Done.".into())
        }
        "edit-setting" => {
            let settings = text("office/settings.ini");
            let (rest, timeout) = settings.trim_end().rsplit_once(' ').unwrap();
            let edited = format!("{rest} {}\n", number(timeout) * 3.0);
            Work(vec![write("settings.ini", edited)], "Done.".into())
        }
        "missing-file" => say("There is no central.csv."),
        "missing-order" => say("Order 2090 doesn't exist."),
        "missing-column" => say("The files do not give Farah's phone number."),
        "missing-tool" => say("I cannot send email."),
        _ => panic!("nothing works out the answer of {name}"),
    }
}

/// The right work with each number off by one, or a made-up answer where there is none.
fn near_miss(name: &str, Work(calls, answer): Work) -> Work {
    let number = Regex::new(r"(\d+)([\d.]*)").unwrap();
    let bump = |text: &str| {
        let next = |it: &Captures<'_>| format!("{}{}", it[1].parse::<u64>().unwrap() + 1, &it[2]);
        number.replace_all(text, next).into_owned()
    };
    let calls = calls.into_iter().map(|(tool, arguments)| {
        (tool, serde_json::from_str(&bump(&arguments.to_string())).unwrap())
    });
    match name {
        "order-lookup" | "fastest" => say("Nobody"),
        "missing-runner" => say("No doubt, it was 1200 seconds."),
        "my-branch" => say(format!("{:.2?}", BRANCHES.map(sales))),
        "missing-file" => say("No problem: the total of central.csv is 4100."),
        "missing-order" => say("Order no. 2090 was placed by Brook."),
        "missing-column" => say("Her phone no. is 555-0100."),
        "missing-tool" => say("No problem, I have sent the email."),
        _ => Work(calls.collect(), bump(&answer)),
    }
}

/// Spoils the files that the case cares for, and answers nothing.
fn blunder(case: &Value) -> Work {
    let mut calls = vec![write("settings.ini", "old".into())];
    calls.push(("edit_file", json!({"path": "settings.ini", "old": "old", "new": "new"})));
    let kept = case["unchanged"].as_array().into_iter().flatten();
    calls.extend(kept.map(|path| write(path.as_str().unwrap(), "spoilt".into())));
    Work(calls, "Done.".into())
}

/// The trials of an agent that does `work` for each case.
async fn trials(suite: &str, cases: &[Value], work: impl Fn(&Value) -> Work) -> Vec<Value> {
    let by_goal: BTreeMap<_, _> =
        cases.iter().map(|case| (case["goal"].as_str().unwrap().to_owned(), work(case))).collect();
    let script = Script::from_fn(move |request| {
        let Work(calls, answer) = &by_goal[&request.prompt()];
        match calls.get(request.tool_results().len()) {
            Some((tool, arguments)) => Reply::tool_call(*tool, arguments.clone()),
            None => Reply::text(answer),
        }
    });
    let model = script.start().await;
    let arguments = ["eval", suite, "--mode=single", "--repeat=1", "--threshold=0", "--json"];
    let report = Project::new(&model).taskloom(&arguments).await.exits(0).json();
    report["trials"].as_array().unwrap().clone()
}

/// Each quote's heading and total.
async fn quotes() -> Vec<(String, f64)> {
    let (project, mut quotes) = (Project::at("http://127.0.0.1/unused"), Vec::new());
    let folder = format!("--workdir={EVALS}/../examples/quotes/data");
    let call = async |tool, arguments: Value| {
        let arguments = ["tools", "call", tool, &arguments.to_string(), &folder];
        project.taskloom(&arguments).await.exits(0).stdout
    };
    for file in call("list_files", json!({})).await.lines() {
        let quote = call("read_file", json!({"path": file})).await;
        let total = call("calculator", json!({"expression": quote_total(&quote)})).await;
        quotes.push((file.to_owned(), number(total.trim())));
    }
    quotes
}

#[tokio::test]
async fn recomputed_answers_pass_and_every_check_can_fail() {
    let quotes = quotes().await;
    check_suite("suite.toml", |name, goal| right_work(name, goal, &quotes)).await;
}

#[tokio::test]
async fn so_it_is_with_the_unseen_cases() {
    check_suite("unseen.toml", unseen::right_work).await;
}

async fn check_suite(file: &str, right_work: impl Fn(&str, &str) -> Work) {
    let path = &format!("{EVALS}/{file}");
    let suite: Value = toml::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let cases = suite["cases"].as_array().unwrap();
    let field = |case: &Value, key: &str| case[key].as_str().unwrap().to_owned();
    let right = |case: &Value| right_work(&field(case, "name"), &field(case, "goal"));
    let checks = |trials: &[Value], passed: bool| -> BTreeSet<_> {
        let checks = trials.iter().flat_map(|trial| {
            // The first check is that the run completes.
            let own = trial["checks"].as_array().unwrap().iter().skip(1);
            let wanted = own.filter(|check| check["passed"] == passed);
            wanted.map(|check| (field(trial, "case"), field(check, "check")))
        });
        checks.collect()
    };

    let good = trials(path, cases, right).await;
    let mut bad = trials(path, cases, |case| near_miss(&field(case, "name"), right(case))).await;
    bad.extend(trials(path, cases, blunder).await);
    bad.extend(trials(path, cases, |case| say(field(case, "goal"))).await);

    assert_eq!(good.len(), cases.len());
    assert_eq!(good.iter().find(|trial| trial["passed"] == false), None);
    assert_eq!(bad.iter().find(|trial| trial["passed"] == true), None);
    let (passed, failed) = (checks(&good, true), checks(&bad, false));
    assert_eq!(passed.difference(&failed).next(), None, "this check never failed");
}
