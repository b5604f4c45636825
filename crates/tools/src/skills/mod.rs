//! [Agent Skills](https://agentskills.io): folders of instructions that an agent loads when it needs
//! them. A skill is only ever text. Its `allowed-tools` grants nothing.

mod load;
mod manifest;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use taskloom_folder::Files;
use taskloom_formats::documents::DocumentReader;
use taskloom_tool::{Group, GroupInfo, Toolbox};

use self::{
    load::{LoadSkill, Skill},
    manifest::Manifest,
};

/// Where skills are, in the working folder and in the user's home folder.
const SKILLS_FOLDER: &str = ".agents/skills";
/// Each costs every request some tokens.
const MAX_SKILLS: usize = 200;

#[derive(Default)]
pub(crate) struct Skills {
    by_name: BTreeMap<String, Skill>,
    /// The names of the user's own, in lower case.
    reserved: BTreeSet<String>,
    /// Those that cannot be used, each with the reason.
    pub broken: Vec<GroupInfo>,
}

impl Skills {
    /// Finds the skills. One that came with the working folder never takes the place of the user's own.
    pub fn discover(files: &Files, user_home: Option<&Path>) -> Self {
        let mut skills = Self::default();
        let Ok(workdir) = files.surroundings.workdir.canonicalize() else { return skills };
        let users = user_home.map(|home| home.join(SKILLS_FOLDER));
        let real_users = users.as_ref().and_then(|folder| folder.canonicalize().ok());
        // A link that came with the working folder must not open up anything else.
        let stays_inside = |real: &Path| {
            [&workdir].into_iter().chain(&real_users).any(|it| real.starts_with(it) && real != it)
        };
        if let Some(users) = users.filter(|users| *users != workdir.join(SKILLS_FOLDER)) {
            skills.add_all(files, &users, &workdir, &|_| true);
            // By their folders' names too, so that a broken one is not replaced either.
            let names = skills
                .by_name
                .keys()
                .cloned()
                .chain(folders_in(&users).iter().map(|it| name_of(it)))
                .collect::<Vec<_>>();
            skills.reserved.extend(names.iter().map(|name| name.to_lowercase()));
        }
        skills.add_all(files, &workdir.join(SKILLS_FOLDER), &workdir, &stays_inside);
        skills
    }

    fn add_all(
        &mut self,
        files: &Files,
        parent: &Path,
        workdir: &Path,
        may_be_at: &dyn Fn(&Path) -> bool,
    ) {
        let is_off_limits = |folder: &PathBuf| {
            let manifest = folder.join("SKILL.md");
            let real = manifest.canonicalize();
            real.iter().chain([&manifest]).any(|path| files.off_limits.covers(path))
        };
        for folder in folders_in(parent).into_iter().filter(|folder| !is_off_limits(folder)) {
            if let Err(cause) = self.add(&folder, workdir, may_be_at) {
                let shown = folder.strip_prefix(workdir).unwrap_or(&folder).display();
                self.broken.push(GroupInfo::unusable(format!("the skill {shown}"), cause));
            }
        }
    }

    fn add(
        &mut self,
        folder: &Path,
        workdir: &Path,
        may_be_at: &dyn Fn(&Path) -> bool,
    ) -> Result<(), String> {
        let folder_name = name_of(folder);
        let folder = folder.canonicalize().map_err(|error| error.to_string())?;
        if !may_be_at(&folder) {
            return Err("it is a link that leads out of the working folder".into());
        }
        if self.by_name.len() == MAX_SKILLS {
            return Err(format!("at most {MAX_SKILLS} skills are used"));
        }
        let Manifest { name, description, is_manual, .. } = Manifest::read(&folder)?;
        let location = folder.strip_prefix(workdir).unwrap_or(&folder).to_owned();
        let name = name.unwrap_or(folder_name);
        if is_manual {
            self.reserved.insert(name.to_lowercase());
            return Ok(());
        }
        let is_link_to_own = self.by_name.get(&name).is_some_and(|own| own.folder == folder);
        if self.reserved.contains(&name.to_lowercase()) && !is_link_to_own {
            return Err("you have a skill of this name yourself".into());
        }
        self.by_name.entry(name).or_insert(Skill { description, folder, location });
        Ok(())
    }

    /// The folders that a sandboxed command must be able to read.
    pub fn folders(&self) -> Vec<PathBuf> {
        self.by_name.values().map(|skill| skill.folder.clone()).collect()
    }

    /// The group that loads them, if there are any.
    pub fn into_group(self, files: &Arc<Files>, documents: &Arc<DocumentReader>) -> Option<Group> {
        let line = |(name, skill): (_, &Skill)| format!("\n  - {name}: {}", skill.description);
        let list: String = self.by_name.iter().map(line).collect();
        let group = Group::new(
            Toolbox::SKILLS,
            format!("Instructions for kinds of work, which any agent with tools can load:{list}"),
        )
        .instructed(format!(
            "If one of these skills fits your task, call load_skill first and follow it:{list}"
        ))
        .tool(LoadSkill {
            skills: self.by_name.into(),
            files: Arc::clone(files),
            documents: Arc::clone(documents),
        });
        (!list.is_empty()).then(|| group.built_in())
    }
}

fn folders_in(parent: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders =
        Vec::from_iter(paths.filter(|it| it.is_dir() && !name_of(it).starts_with('.')));
    folders.sort();
    folders
}

fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
