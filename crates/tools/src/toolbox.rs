//! Gathers the groups that a config describes.

use std::sync::Arc;

use taskloom_external::{program_groups, server_groups, shell_groups, web_group};
use taskloom_folder::{Files, FolderError, Surroundings, changes};
use taskloom_formats::{
    documents::DocumentReader,
    images::{self, PixelLimit},
};
use taskloom_tool::{Group, Inventory, Reach, Toolbox, ToolboxError};

use crate::{
    ToolsConfig, attachment,
    builtin::{self, Sql},
    skills::Skills,
};

/// A toolbox of the built-in groups, those of `config`, and `extra`. Nothing is started.
pub fn toolbox(
    config: &ToolsConfig,
    mut surroundings: Surroundings,
    extra: Vec<Group>,
) -> Result<Toolbox, ToolboxError> {
    if surroundings.workdir.as_os_str().is_empty() {
        surroundings.workdir = ".".into();
    }
    if let Some(home) = &surroundings.home {
        changes::recover(home, &surroundings.workdir)
            .map_err(|cause| FolderError::Workdir { path: surroundings.workdir.clone(), cause })?;
    }
    let (config, mut unusable) = config.with_client_files(&mut surroundings);
    let files = Files::new(&config.files, &config.tool_dirs, &Arc::new(surroundings))?;
    let mut skills = match files.surroundings.finds_skills {
        true => Skills::discover(&files, std::env::home_dir().as_deref()),
        false => Skills::default(),
    };
    unusable.append(&mut skills.broken);
    let documents = Arc::new(document_reader(&files));
    let sql = Sql::new(&files, &documents);

    let (mut ours, mut theirs): (Vec<_>, Vec<_>) = extra.into_iter().partition(Group::is_built_in);
    let built_in = builtin::groups(&files, &documents, &sql);
    ours.extend(built_in.map(|group| group.reach(Reach::Files)));
    ours.extend(shell_groups(&config.shell, &files, skills.folders())?);
    ours.extend(web_group(&config.web, &documents)?);
    ours.extend(skills.into_group(&files, &documents));
    theirs.extend(server_groups(&config.mcp, &files.surroundings)?);
    Toolbox::new(Inventory {
        ours,
        theirs,
        programs: program_groups(&config.tools, &config.tool_dirs)?,
        configured: &config.groups,
        lists: builtin::lists_group(&sql),
        private: vec![attachment::group(&files, &documents), builtin::saving_group(&files)],
        unusable,
        files,
        members_of: crate::members::names_in,
        prepare_image: |name, bytes, tokens| {
            images::prepare(name, bytes, PixelLimit::for_result(tokens))
        },
    })
}

pub(crate) fn document_reader(Files { config, surroundings, .. }: &Files) -> DocumentReader {
    let bytes = |megabytes: u64| megabytes.saturating_mul(1_000_000);
    let reader = DocumentReader::new(bytes(config.max_file_mb), surroundings.secrets.clone());
    let reader = reader.with_ocr(config.ocr);
    match &surroundings.home {
        Some(home) if config.cache_mb > 0 => reader.cached_under(home, bytes(config.cache_mb)),
        _ => reader,
    }
}
