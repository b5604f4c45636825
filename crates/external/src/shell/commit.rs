//! `commit_changes`: the one way to write to `.git`.
//!
//! Git runs programs that the working folder can name or hold, such as filters. So the step that
//! reads the folder can only add objects, and the step that moves the branch cannot see the folder.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_protocol::{Effect, ToolSpec};
use taskloom_tool::{Tool, ToolContext, ToolError, typed};

use super::{
    Shell,
    repository::Repository,
    view::{Access, Mounts},
};
use crate::process::{self, Limits};

const PRELUDE: &str = r#"set -eu
git() { command git --literal-pathspecs -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"; }
scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT
head=$(git rev-parse -q --verify HEAD) || head=
base=${head:-$(git hash-object -t tree /dev/null)}
"#;
/// Puts the paths in an index of its own, so that what the user has staged stays out.
const STAGE: &str = r#"for state in MERGE_HEAD rebase-merge rebase-apply CHERRY_PICK_HEAD; do
    if [ -e "$(git rev-parse --git-path $state)" ]; then echo "a merge or rebase is under way" >&2; exit 1; fi
done
export GIT_INDEX_FILE="$scratch/index"
git read-tree "$base"; git add -A -- "$@"
if git diff-index --cached --quiet "$base"; then echo "these paths have no change" >&2; exit 1; fi
"#;
const SCRATCH_OBJECTS: &str = r#"export GIT_ALTERNATE_OBJECT_DIRECTORIES="$(git rev-parse --git-path objects)"
mkdir "$scratch/objects"; export GIT_OBJECT_DIRECTORY="$scratch/objects"
"#;
const SHOW: &str = r#"git diff-index --cached --stat --patch --no-ext-diff --no-textconv "$base""#;
const COMMIT: &str = r#"commit=$(git commit-tree --no-gpg-sign ${head:+-p "$head"} -F - "$1")
git update-ref -m "commit by taskloom" HEAD "$commit" "$head"
git diff-tree -r --no-renames "$base" "$commit" |
    sed 's/^:[0-7]* \([0-7]*\) [0-9a-f]* \([0-9a-f]*\) [A-Z]/\1 \2/' | git update-index --index-info
echo "Committed $commit:"; git diff-tree -r --name-status "$base" "$commit"
"#;

pub(crate) struct CommitChanges(pub Arc<Shell>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    #[schemars(length(min = 1))]
    message: String,
    /// Files or folders, as they are now.
    #[schemars(length(min = 1))]
    paths: Vec<String>,
}

impl CommitChanges {
    /// Runs `script` in a sandbox whose view `adjust` has changed.
    async fn git(
        &self,
        context: &ToolContext,
        adjust: fn(&mut Mounts, &Path, Repository),
        script: &[&str],
        arguments: &[String],
        input: &str,
    ) -> Result<String, ToolError> {
        let workdir = context.workdir().canonicalize()?;
        let repository =
            Repository::of(&workdir).ok_or("the working folder is no git repository")?;
        let git_dir = repository.own.clone();
        let identity = identity(&workdir).await?;
        let folder = workdir.clone();
        let adjust = move |mounts: &mut Mounts| {
            // Only git runs here, and its settings say how to store a file.
            mounts.retain(|_, access| !matches!(access, Access::EmptyFile | Access::StandIn(_)));
            adjust(mounts, &folder, repository);
        };
        let mut command = self.0.start(&workdir, adjust).await?;
        command.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", &workdir).envs(identity);
        command.args(["-c", &(PRELUDE.to_owned() + &script.concat()), "git"]).args(arguments);
        let finished = self.0.finish(command, input.as_bytes(), 1 << 20).await?;
        if finished.succeeded() { Ok(finished.stdout) } else { Err(finished.failure("git").into()) }
    }

    /// The paths, without the files that may hold keys, which the sandbox hides.
    async fn readable(
        &self,
        paths: Vec<String>,
        context: &ToolContext,
    ) -> Result<Vec<String>, ToolError> {
        let check = move |workspace: &mut taskloom_folder::Workspace| {
            paths.iter().map(|path| Ok(format!("./{}", workspace.readable(path)?))).collect()
        };
        self.0.files.with_workspace(&context.call, check).await.0
    }
}

#[async_trait]
impl Tool for CommitChanges {
    fn spec(&self) -> ToolSpec {
        let description = "Make a git commit of these paths on the current branch. No hook runs. \
                           Example paths: [\"src\", \"README.md\"]";
        ToolSpec::new(
            "commit_changes",
            description,
            typed::parameters::<Arguments>(),
            Effect::Write,
        )
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        let Arguments { message, paths } = typed::parse(&arguments)?;
        let paths = self.readable(paths, context).await?;
        let tree = self.git(context, only_objects, &[STAGE, "git write-tree"], &paths, "").await?;
        self.git(context, only_history, &[COMMIT], &[tree], &(message + "\n")).await
    }

    async fn preview(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        let Arguments { message, paths } = typed::parse(arguments).ok()?;
        let paths = self.readable(paths, context).await.ok()?;
        let diff =
            self.git(context, |_, _, _| (), &[SCRATCH_OBJECTS, STAGE, SHOW], &paths, "").await;
        Some(format!("git commit, with the message:\n{message}\n\n{}", diff.ok()?))
    }
}

fn only_objects(mounts: &mut Mounts, _: &Path, repository: Repository) {
    mounts.insert(repository.common.join("objects"), Access::Write);
    mounts.insert(repository.common.join("objects/info"), Access::Read);
}

fn only_history(mounts: &mut Mounts, workdir: &Path, repository: Repository) {
    mounts.retain(|path, _| !path.starts_with(workdir));
    mounts.insert(workdir.to_owned(), Access::HiddenFolder);
    mounts.extend(["config", "hooks"].map(|name| (repository.common.join(name), Access::Read)));
    mounts.insert(repository.common, Access::Write);
}

/// The user's name and address, which are in settings that the sandbox does not show.
async fn identity(workdir: &Path) -> Result<Vec<(String, String)>, ToolError> {
    let mut variables = Vec::new();
    for (key, variable) in [("user.name", "NAME"), ("user.email", "EMAIL")] {
        let mut command = crate::launch::minimal("git", workdir);
        command.args(["config", "--get", key]);
        command.envs(std::env::var_os("XDG_CONFIG_HOME").map(|it| ("XDG_CONFIG_HOME", it)));
        let limits =
            Limits { time: Duration::from_secs(10), stdout_bytes: 1000, stderr_bytes: 1000 };
        let read = process::run(command, b"", limits)
            .await
            .map_err(|error| format!("cannot start git: {error}"))?;
        for role in ["AUTHOR", "COMMITTER"] {
            let name = format!("GIT_{role}_{variable}");
            let value = std::env::var(&name).unwrap_or_else(|_| read.stdout.clone());
            if value.is_empty() {
                return Err(
                    format!("git has no {key}; the user can set it with `git config`").into()
                );
            }
            variables.push((name, value));
        }
    }
    Ok(variables)
}
