//! All the groups that a run may use. Building it starts nothing.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    sync::Arc,
};

use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use taskloom_folder::{Files, FolderListing, MembersOf, Overlay, Surroundings, Workspace};
use taskloom_protocol::{Effect, ToolError, ToolSpec};

use crate::{
    CallContext, Group, GroupInfo, PrepareImage, Reach, Scope, ToolboxError,
    group::{Member, RegisteredGroup},
};

/// What a [`Toolbox`] is made of.
pub struct Inventory<'a> {
    /// Taskloom's own groups.
    pub ours: Vec<Group>,
    /// The groups of the program that embeds taskloom, and of the user's servers.
    pub theirs: Vec<Group>,
    /// A group for each of the user's programs. It is dropped if a configured group has its tool.
    pub programs: Vec<Group>,
    /// The groups that the config makes of tools from the others.
    pub configured: &'a BTreeMap<String, GroupConfig>,
    /// The group [`Toolbox::LISTS`].
    pub lists: Group,
    /// The groups of [`Toolbox::private_scope`].
    pub private: Vec<Group>,
    /// What was left out because it is broken.
    pub unusable: Vec<GroupInfo>,
    /// The working folder's rules.
    pub files: Arc<Files>,
    /// What [`ToolContext::add_image`](crate::ToolContext::add_image) does with an image.
    pub prepare_image: PrepareImage,
    /// What a listing of the folder adds for each file.
    pub members_of: MembersOf,
}

/// A group made of tools that are defined elsewhere. Each keeps its own rule for approval.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupConfig {
    /// What the group is for; the planner chooses by it.
    pub description: String,
    /// The names of its tools.
    pub tools: Vec<String>,
}

/// The built-in, configured and embedder's groups of one run.
pub struct Toolbox {
    groups: BTreeMap<String, RegisteredGroup>,
    built_in: BTreeSet<String>,
    lists: RegisteredGroup,
    private: Vec<RegisteredGroup>,
    prepare_image: PrepareImage,
    members_of: MembersOf,
    unusable: Vec<GroupInfo>,
    /// For each tool that has one, the argument that a shell runs.
    shell_arguments: HashMap<String, String>,
    surroundings: Arc<Surroundings>,
    files: Arc<Files>,
    scopes: Mutex<HashMap<Vec<String>, Arc<Scope>>>,
}

impl Toolbox {
    /// A group that is never on offer, and that any [scope](Self::scope) may have. Its one tool
    /// queries the caller's lists.
    pub const LISTS: &str = "@lists";

    /// The group that loads skills. It exists only if there are some.
    pub const SKILLS: &str = "skills";

    /// Gathers the groups. The user's groups and tools replace built-in ones of the same name, so
    /// that a release can add built-ins without breaking a config.
    pub fn new(inventory: Inventory<'_>) -> Result<Self, ToolboxError> {
        let Inventory { mut ours, mut theirs, programs, configured, files, .. } = inventory;
        // A tool that replaces one of ours is taken to run the same argument.
        let specs = ours.iter().chain(&theirs).flat_map(Group::specs);
        let shell_arguments =
            specs.filter_map(|spec| Some((spec.name, spec.shell_argument?))).collect();
        let taken = theirs.iter().chain(&programs).flat_map(Group::tool_names).collect();
        let is_grouped =
            |tool: &String| configured.values().any(|group| group.tools.contains(tool));
        let (grouped, alone): (Vec<_>, Vec<_>) =
            programs.into_iter().partition(|program| is_grouped(&program.name));
        theirs.extend(alone);
        ours.retain(|group| theirs.iter().all(|other| other.name != group.name));
        let ours: Vec<_> = ours.into_iter().filter_map(|group| group.without(&taken)).collect();
        let built_in = ours.iter().map(|group| group.name.clone()).collect();

        let [mut groups, theirs, grouped] = [ours, theirs, grouped]
            .map(|groups| Vec::from_iter(groups.into_iter().map(RegisteredGroup::from)));
        let all = groups.iter().chain(&theirs).chain(&grouped);
        let defined = by_name(all.filter_map(RegisteredGroup::known).flatten())?;
        // Only now, so that a configured group can keep some tools of the one that it replaces.
        groups.retain(|group| !configured.contains_key(&group.name));
        groups.extend(theirs);
        for (name, group) in configured {
            groups.push(configured_group(name, group, &defined)?);
        }

        let mut toolbox = Self {
            groups: BTreeMap::new(),
            built_in,
            lists: inventory.lists.into(),
            private: inventory.private.into_iter().map(Into::into).collect(),
            prepare_image: inventory.prepare_image,
            members_of: inventory.members_of,
            unusable: inventory.unusable,
            shell_arguments,
            surroundings: Arc::clone(&files.surroundings),
            files,
            scopes: Mutex::default(),
        };
        for group in groups {
            if let Some(RegisteredGroup { name, .. }) =
                toolbox.groups.insert(group.name.clone(), group)
            {
                let defect = format!("two tool groups are named `{name}`; rename one");
                return Err(ToolboxError::Config(defect));
            }
        }
        Ok(toolbox)
    }

    /// Drops every group but these.
    pub fn offer_only(&mut self, groups: &[String]) -> Result<(), ToolboxError> {
        groups.iter().try_for_each(|name| self.group(name).map(drop))?;
        self.groups.retain(|name, _| groups.contains(name));
        self.scopes.get_mut().clear();
        Ok(())
    }

    /// The groups on offer, sorted by name.
    pub fn groups(&self) -> Vec<GroupInfo> {
        self.groups.values().map(RegisteredGroup::info).collect()
    }

    /// The skills and the entries of `mcp_files` that are broken, and so left out.
    pub fn unusable(&self) -> &[GroupInfo] {
        &self.unusable
    }

    /// Whether the group is on offer.
    pub fn offers(&self, group: &str) -> bool {
        self.groups.contains_key(group)
    }

    /// The argument of `tool` that a shell runs, if any. Values that go into it must be quoted.
    pub fn shell_argument(&self, tool: &str) -> Option<&str> {
        self.shell_arguments.get(tool).map(String::as_str)
    }

    /// The tools of [`Self::LISTS`].
    pub fn list_tools(&self) -> Vec<ToolSpec> {
        self.lists.info().tools
    }

    /// Whether the group is one of taskloom's own.
    pub fn is_built_in(&self, group: &str) -> bool {
        self.built_in.contains(group)
    }

    /// Whether all of a group's tools are known to be reads that do not ask.
    pub fn is_read_only(&self, group: &str) -> bool {
        self.groups.get(group).and_then(RegisteredGroup::known).is_some_and(|members| {
            members.iter().all(|member| {
                member.spec.effect == Effect::Read && !member.asks && member.reach != Reach::Person
            })
        })
    }

    /// Starts every server, and says why for each that cannot be started.
    pub async fn failed_starts(&self) -> Vec<ToolboxError> {
        let started = join_all(self.groups.values().map(RegisteredGroup::load)).await;
        started.into_iter().filter_map(Result::err).collect()
    }

    /// A group that holds `tool`: the one that defines it, if that is on offer. MCP servers are
    /// started only when no other group has it.
    pub async fn group_of(&self, tool: &str) -> Option<String> {
        let search = || {
            let holders = self.groups.values().filter_map(|group| {
                let member = group.known()?.iter().find(|member| member.spec.name == tool)?;
                Some((member.home != group.name, &group.name))
            });
            holders.min().map(|(_, name)| name.clone())
        };
        if let Some(group) = search() {
            return Some(group);
        }
        join_all(self.groups.values().map(RegisteredGroup::load)).await;
        search()
    }

    /// The tools of these groups and no others, whatever the order of the names.
    pub async fn scope(&self, groups: &[String]) -> Result<Arc<Scope>, ToolboxError> {
        if let Some(scope) = self.scopes.lock().get(groups) {
            return Ok(Arc::clone(scope));
        }
        let names: BTreeSet<_> = groups.iter().collect();
        let wanted = names.iter().map(|name| self.group(name)).collect::<Result<Vec<_>, _>>()?;
        let loaded = try_join_all(wanted.iter().copied().map(RegisteredGroup::load)).await?;
        let loaded: Vec<_> = wanted.iter().map(|group| group.named_among(&loaded)).collect();

        let members = by_name(loaded.iter().flatten())?.into_values().map(|member| {
            let holders = names.iter().zip(&loaded).filter_map(|(name, members)| {
                members.iter().any(|other| Arc::ptr_eq(other, &member)).then_some(*name)
            });
            let group = holders.min_by_key(|name| **name != member.home).unwrap_or(&member.home);
            (group.clone(), member)
        });
        let mut scope = Scope::new(members, &self.files, self.prepare_image);
        let instructions = wanted.iter().filter_map(|group| group.instructions.get().cloned());
        scope.instructions = self.surroundings.redact(Vec::from_iter(instructions).join("\n\n"));
        let scope = Arc::new(scope);
        Ok(Arc::clone(self.scopes.lock().entry(groups.to_vec()).or_insert(scope)))
    }

    /// Every folder of the working folder under `overlay`, with the names of up to `max_names` files.
    pub async fn list_folder(&self, overlay: &Overlay, max_names: usize) -> FolderListing {
        let members_of = self.members_of;
        let list = move |workspace: &mut Workspace| {
            Ok(FolderListing::of(workspace, max_names, members_of))
        };
        let listing = self.in_folder(overlay, list).await;
        listing.unwrap_or_else(|error| FolderListing::failed(error.to_string()))
    }

    /// The scope of the tools for attachments and tables. No model is offered them.
    pub fn private_scope(&self) -> Arc<Scope> {
        let members = self.private.iter().flat_map(|group| {
            let members = group.known().into_iter().flatten();
            members.map(|member| (group.name.clone(), Arc::clone(member)))
        });
        Arc::new(Scope::new(members, &self.files, self.prepare_image))
    }

    /// The rules of the working folder.
    pub fn files(&self) -> &Arc<Files> {
        &self.files
    }

    /// Does `work` in the folder under `overlay`, on a thread that may block.
    pub async fn in_folder<T: Send + 'static>(
        &self,
        overlay: &Overlay,
        work: impl FnOnce(&mut Workspace) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        self.files.with_workspace(&self.call_under(overlay), work).await.0
    }

    fn call_under(&self, overlay: &Overlay) -> CallContext {
        let workdir = self.surroundings.workdir.clone();
        CallContext { workdir, overlay: overlay.clone(), ..CallContext::default() }
    }

    /// Stops the servers that were started for this toolbox.
    pub async fn shutdown(&self) {
        join_all(self.groups.values().map(RegisteredGroup::shutdown)).await;
    }

    fn group(&self, name: &str) -> Result<&RegisteredGroup, ToolboxError> {
        let lists = (name == Self::LISTS).then_some(&self.lists);
        lists.or(self.groups.get(name)).ok_or_else(|| ToolboxError::UnknownGroup {
            name: name.to_owned(),
            known: self.groups.keys().cloned().collect(),
        })
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolbox").field("groups", &self.groups.keys()).finish_non_exhaustive()
    }
}

/// A call names only its tool, so one name must mean one tool.
fn by_name<'a>(
    members: impl Iterator<Item = &'a Arc<Member>>,
) -> Result<BTreeMap<String, Arc<Member>>, ToolboxError> {
    let mut named = BTreeMap::new();
    for member in members {
        if let Some(other) = named.insert(member.spec.name.clone(), Arc::clone(member))
            && !Arc::ptr_eq(&other, member)
        {
            return Err(ToolboxError::Config(format!(
                "two tools are named `{}`, in the groups `{}` and `{}`; rename one",
                member.spec.name, other.home, member.home
            )));
        }
    }
    Ok(named)
}

fn configured_group(
    name: &str,
    group: &GroupConfig,
    defined: &BTreeMap<String, Arc<Member>>,
) -> Result<RegisteredGroup, ToolboxError> {
    let members = group.tools.iter().map(|tool| {
        defined.get(tool).cloned().ok_or_else(|| {
            let known: Vec<_> = defined.keys().map(String::as_str).collect();
            ToolboxError::Config(format!(
                "groups.{name}.tools: there is no tool `{tool}`; the tools are: {}",
                known.join(", ")
            ))
        })
    });
    Ok(RegisteredGroup::borrowing(name, &group.description, members.collect::<Result<_, _>>()?))
}
