//! The manual's plans and configs are valid, and its links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

use taskloom::Config;

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
        .unwrap()
        .map(|file| file.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

pub fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = [".", "docs", "examples"].into_iter().flat_map(|folder| files_in(folder, "md"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

/// A config that needs a feature which this build lacks is still well formed.
fn check_config(config: Result<Config, taskloom::Error>, place: &Path) {
    if let Err(error) = config {
        assert!(error.to_string().contains("feature"), "{}: {error}", place.display());
    }
}

#[test]
fn every_plan_and_config_in_the_manual_loads() {
    let (folder, mut plans, mut configs) = (tempfile::tempdir().unwrap(), 0, 0);
    for (page, text) in pages() {
        for (language, body) in
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
        {
            let is_other_file = body.starts_with("# Cargo.toml")
                || body.starts_with("command =")
                || body.contains("[[cases]]");
            if body.contains("[[tasks]]")
                || (language == "json"
                    && body.contains("\"instruction\"")
                    && !body.contains("\"run_id\""))
            {
                let file = folder.path().join(format!("plan.{language}"));
                fs::write(&file, body).unwrap();
                taskloom::plan::load(&file)
                    .unwrap_or_else(|error| panic!("{}: {error}", page.display()));
                plans += 1;
            } else if language == "toml" && !is_other_file {
                check_config(Config::from_toml(body), &page);
                configs += 1;
            }
        }
    }
    assert!(plans > 0 && configs > 0);
}

#[test]
fn every_provider_config_loads() {
    let configs = files_in("configs", "toml");
    configs.iter().for_each(|path| check_config(Config::load(path), path));
    assert!(configs.len() >= 10);
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        kept.trim().to_lowercase().replace(' ', "-")
    };
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, part) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let linked = fs::read_to_string(&file).unwrap_or_default();
            let mut headings = linked.lines().filter(|line| line.starts_with('#'));
            let has_part = part.is_empty() || headings.any(|it| anchor(it) == part);
            assert!(file.exists() && has_part, "{} links to {target}", page.display());
        }
    }
}
