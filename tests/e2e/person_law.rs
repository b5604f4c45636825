//! The law of losses, on random plans: whenever a person saves, edits, moves or adds a file, no run,
//! rerun, kill, undo or watch loses their latest bytes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use fastrand::Rng;
use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use serde_json::{Value, json};
use taskloom_testkit::Script;
use tokio::time::{Instant, sleep};

use crate::{
    harness::{Process, Project},
    rerun_law::{answer, seeds},
};

const INPUTS: [&str; 2] = ["in/a.txt", "in/b.txt"];
const OUTPUTS: [&str; 3] = ["x.txt", "out/y.txt", "log.txt"];
/// A pipe. A command that reads it waits until the person has acted.
const GATE: &str = "gate";

fn make_gate(folder: &Path) {
    let pipe = folder.with_file_name("pipe");
    mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();
    fs::rename(pipe, folder.join(GATE)).unwrap();
}

fn random_step(random: &mut Rng, with_commands: bool) -> String {
    let input = random.choice(INPUTS).unwrap();
    let output = random.choice(&OUTPUTS[..2]).unwrap();
    match random.u8(..if with_commands { 10 } else { 4 }) {
        0 => format!("read {input}"),
        1 => "search a".to_owned(),
        2 | 3 => format!("write {output}"),
        4 => format!("run mkdir -p out && cat in/* > {output} && cat {GATE}"),
        5 => format!("run cat {GATE} && cat {input} >> log.txt"),
        6 => format!("run rm -f {output} && cat {GATE}"),
        7 => format!("run mkdir -p sorted && mv -n photos/* sorted/ && cat {GATE}"),
        8 => format!("run cat {GATE} && ls -R > {output}"),
        _ => format!("run cat {GATE} && sed -i s/old/new/ photos/*"),
    }
}

struct Person {
    random: Rng,
    folder: PathBuf,
    saves: usize,
    /// What they last saved under each name. A run may move or add to it, and must not lose it.
    latest: BTreeMap<String, String>,
    /// The saves that went where an allowed tool may write unasked. Undoing brings those back.
    replaceable: BTreeSet<String>,
    /// The outputs that a finished run has written.
    outputs: BTreeSet<&'static str>,
}

impl Person {
    fn save(&mut self, name: &str) {
        self.saves += 1;
        let words = format!("old a, saved as {}.", self.saves);
        let (path, draft) = (self.folder.join(name), self.folder.with_file_name("draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let earlier = fs::read_to_string(&path).ok().filter(|_| self.random.bool());
        let text = format!("{}{words}\n", earlier.unwrap_or_default());
        // Some editors write in place, and some replace the file.
        match self.random.bool() {
            true => fs::write(path, text).unwrap(),
            false => fs::write(&draft, text).and_then(|()| fs::rename(draft, path)).unwrap(),
        }
        self.latest.insert(name.to_owned(), words.replace("old ", ""));
    }

    /// What may happen at any instant, as no task writes these files.
    fn work_on_own_files(&mut self) {
        let [note, other] = [(); 2].map(|()| format!("notes/{}.txt", self.random.u8(..4)));
        match self.random.u8(..4) {
            0 => {
                let input = self.random.choice(INPUTS).unwrap();
                self.save(input);
            }
            1 if self.latest.contains_key(&note) && !self.latest.contains_key(&other) => {
                fs::rename(self.folder.join(&note), self.folder.join(&other)).unwrap();
                let words = self.latest.remove(&note).unwrap();
                self.latest.insert(other, words);
            }
            _ => self.save(&note),
        }
    }

    /// What happens between runs, and while a command waits.
    fn work_on_any_file(&mut self, is_command_running: bool) {
        let output = self.random.choice(OUTPUTS).unwrap();
        match self.random.u8(..4) {
            0 => {
                self.save(output);
                // A save just after the command's own write cannot be told from it.
                if is_command_running || !self.outputs.contains(output) {
                    self.replaceable.insert(self.latest[output].clone());
                }
            }
            1 => self.save(&format!("photos/{}.jpg", self.saves)),
            _ => self.work_on_own_files(),
        }
    }

    /// Works beside `process` until it ends, or kills it after so long.
    async fn work_beside(&mut self, mut process: Process, patience: Duration) {
        let end = Instant::now() + patience;
        while process.0.try_wait().unwrap().is_none() {
            let mut gate = File::options();
            let gate = gate.write(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed());
            if let Ok(_open) = gate.open(self.folder.join(GATE)) {
                self.work_on_any_file(true);
                // The old pipe has its reader for a moment longer, though the command is on its way.
                make_gate(&self.folder);
            } else if self.random.u8(..8) == 0 {
                self.work_on_own_files();
            }
            if Instant::now() > end {
                return process.kill().await;
            }
            sleep(Duration::from_millis(self.random.u64(1..8))).await;
        }
    }
}

fn all_text_under(folder: &Path) -> String {
    let entries = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    let text = |entry: fs::DirEntry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => all_text_under(&entry.path()),
        kind if kind.is_file() => fs::read_to_string(entry.path()).unwrap_or_default(),
        _ => String::new(),
    };
    entries.map(text).collect()
}

/// All that the runs' records and backups could bring back.
async fn recoverable(project: &Project) -> String {
    let mut text = all_text_under(&project.home().join("undo"));
    for run in project.taskloom(&["runs", "--json"]).await.json().as_array().unwrap() {
        text += &project.taskloom(&["diff", run["run_id"].as_str().unwrap()]).await.stdout;
    }
    text
}

/// Gives how many of the person's saves were still checked at the end.
async fn try_seed(seed: u64, with_commands: bool) -> usize {
    let model = Script::from_fn(answer).start().await;
    let project = Project::new(&model);
    let random = &mut Rng::with_seed(seed);
    let mut person = Person {
        random: random.fork(),
        folder: project.workdir(),
        saves: 0,
        latest: BTreeMap::new(),
        replaceable: BTreeSet::new(),
        outputs: BTreeSet::new(),
    };
    INPUTS.iter().chain(&["photos/first.jpg"]).for_each(|name| person.save(name));
    make_gate(&project.workdir());
    let task = |number: u8, random: &mut Rng| {
        let steps =
            Vec::from_iter((0..random.u8(1..3)).map(|_| random_step(random, with_commands)));
        json!({"id": format!("t{number}"), "instruction": steps.join("; "), "tools": ["read", "write", "shell"]})
    };
    let mut tasks = Vec::from_iter((0..3).map(|number| task(number, random)));
    let flags = ["--allow", "write,shell", "--concurrency", "1"];
    let mut story = Vec::new();

    for round in 0..6 {
        let plan = project.plan(Value::from(tasks.clone()));
        let forever = Duration::from_secs(120);
        let soon = Duration::from_millis(random.u64(20..400));
        let (command, patience) = match if round == 0 { 0 } else { random.u8(..8) } {
            0 => (vec!["run", "--no-memory", "--plan", &plan], forever),
            1 => (vec!["rerun", "last", "--watch"], soon + Duration::from_millis(700)),
            2 => (vec!["rerun", "last", "--plan", &plan], soon),
            3 => (vec!["undo", "last"], if random.bool() { soon / 8 } else { forever }),
            4 => (vec!["resume", "last"], forever),
            _ => (vec!["rerun", "last", "--plan", &plan], forever),
        };
        story.push(format!("{command:?} for {patience:?} with {}", json!(tasks)));
        let flags = if command[0] == "undo" { &[][..] } else { &flags };
        person.work_beside(project.spawn(&[&command, flags].concat()), patience).await;

        let in_folder = all_text_under(&project.workdir());
        for (name, words) in person.latest.iter().filter(|(_, words)| !in_folder.contains(*words)) {
            let is_kept =
                person.replaceable.contains(words) && recoverable(&project).await.contains(words);
            assert!(is_kept, "seed {seed} lost {words:?} of {name}:\n{}", story.join("\n"));
        }
        person.latest.retain(|_, words| in_folder.contains(&*words));
        if round == 0 {
            let is_written =
                |name: &&str| !person.latest.contains_key(*name) && project.read(name).is_some();
            person.outputs = OUTPUTS.into_iter().filter(is_written).collect();
        }
        person.work_on_any_file(false);
        let number = random.u8(..3);
        tasks[usize::from(number)] = task(number, random);
    }
    person.latest.len()
}

async fn check_the_law(with_commands: bool) {
    for seed in 0..seeds() / 3 {
        assert!(try_seed(seed, with_commands).await > INPUTS.len());
    }
}

#[tokio::test]
async fn what_a_person_saves_is_never_lost() {
    check_the_law(false).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn not_even_what_they_save_while_a_command_runs() {
    check_the_law(true).await;
}
