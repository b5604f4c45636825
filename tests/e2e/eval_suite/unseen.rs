//! The answers to the cases of `unseen.toml`.

use serde_json::Value;

use super::{Work, money, number, numbers, rows, say, text, top, write};

fn readings(building: &str) -> impl Iterator<Item = (String, f64)> + use<> {
    rows(&format!("meters/{building}.tsv"), '\t')
        .into_iter()
        .map(|row| (row[0].clone(), number(&row[1])))
}

fn yearly_use(building: &str) -> f64 {
    readings(building).map(|(_, kwh)| kwh).sum()
}

pub(super) fn right_work(name: &str, goal: &str) -> Work {
    let given = numbers(goal);
    let loans = rows("library/loans.csv", ',');
    let [fines, members] = ["library/fines.md", "library/members.csv"].map(text);
    let [soup, bread] = ["kitchen/soup.txt", "kitchen/bread.txt"].map(|it| numbers(&text(it)));
    // The price is the larger of a job's two figures.
    let price =
        |job: &str| numbers(&text(&format!("repairs/{job}.txt"))).into_iter().fold(0.0, f64::max);
    let repairs = (1..=9).map(|it| format!("job-{it}")).map(|job| (job.clone(), price(&job)));
    match name {
        "miles" => money(given[0] * given[1]),
        "vat" => money(given[0] * (1.0 + given[1] / 100.0)),
        "closing-time" => say(fines.lines().next_back().unwrap()),
        "late-loans" => say(loans.iter().filter(|loan| loan[3] != "0").count()),
        "top-genre" => top(loans.iter().map(|loan| (&loan[2], 1.0))),
        "student-loans" => {
            let is_student =
                |id: &str| members.lines().any(|it| it.starts_with(id) && it.ends_with("student"));
            say(loans.iter().filter(|loan| is_student(&loan[1])).count())
        }
        "fines" => money(loans.iter().map(|loan| number(&loan[3]) * numbers(&fines)[0]).sum()),
        "mean-use" => money(yearly_use("shed") / 12.0),
        "peak-month" => top(readings("studio")),
        "all-meters" => money(["hall", "shed", "studio"].map(yearly_use).iter().sum()),
        "scale-recipe" => money(soup[1] / soup[0] * given[0]),
        "cooking-time" => money(soup[4] + bread[2]),
        "fastest" => {
            let results: Vec<Value> = serde_json::from_str(&text("race/results.json")).unwrap();
            let striders = results.iter().filter(|it| it["club"] == "Striders");
            say(striders.min_by_key(|it| it["seconds"].as_u64()).unwrap())
        }
        "german-stock" => {
            let value = |row: &Vec<String>| number(&row[1]) * number(&row[2].replace(',', "."));
            money(rows("lager/bestand.csv", ';').iter().map(value).sum())
        }
        "denied" => say(text("doors/access.log").matches("dock DENIED").count()),
        "repair-income" => money(repairs.map(|(_, price)| price).sum()),
        "dearest-repair" => top(repairs),
        "write-use" => Work(vec![write("hall.txt", money(yearly_use("hall")).1)], "Done.".into()),
        "edit-fan" => {
            let edited =
                text("kitchen/oven.toml").replace("speed = 2", &format!("speed = {}", given[0]));
            Work(vec![write("oven.toml", edited)], "Done.".into())
        }
        "missing-runner" => say("Zoe is not in the results."),
        _ => panic!("nothing works out the answer of {name}"),
    }
}
