//! Users' programs, from the config and from manifests.

use serde_json::json;
use taskloom_protocol::Effect;

use crate::support::*;

const MANIFEST: &str = "command = ['sh', '{config_dir}/greet.sh']\ndescription = 'Grüßt'\n";

#[tokio::test]
async fn a_program_gets_json_in_the_working_folder_with_its_key() {
    let folder = Folder::new();
    let toolbox = folder.program("cat; pwd -P; echo $TASKLOOM_IDEMPOTENCY_KEY; echo noise >&2", "");
    let text = success(call(&toolbox, "job", "job", json!({"id": "A 1"})).await);
    assert_eq!(text, format!("{{\"id\":\"A 1\"}}\n{}\nkey-1", folder.path("work").display()));
}

#[tokio::test]
async fn no_shell_reads_the_command() {
    let folder = Folder::new();
    let toolbox = folder.toolbox("tools.job.command = ['echo', '$HOME; *']");
    assert_eq!(success(run_job(&toolbox).await), "$HOME; *");
}

#[tokio::test]
async fn a_program_gets_only_the_variables_that_the_config_passes() {
    // Cargo sets both for every test.
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    let script = "echo ${CARGO_MANIFEST_DIR-unset} $CARGO_PKG_NAME $REGION ${ABSENT-unset}";
    let keys = "pass_env = ['CARGO_PKG_NAME', 'ABSENT']\nenv.REGION = 'eu'";
    let folder = Folder::new();
    assert_eq!(
        success(run_job(&folder.program(script, keys)).await),
        "unset taskloom-external eu unset"
    );
}

#[tokio::test]
async fn a_failure_quotes_the_code_and_standard_error() {
    let folder = Folder::new();
    let output = run_job(&folder.program("echo no such order >&2; exit 3", "")).await;
    assert_fails(&output, "job exited with code 3:\nno such order");
}

#[tokio::test]
async fn a_command_written_as_one_string_gets_advice() {
    let folder = Folder::new();
    let output = run_job(&folder.toolbox("tools.job.command = ['sh job.sh']")).await;
    assert_fails(&output, "each argument as a string of its own");
}

#[test]
fn a_program_is_a_group_of_its_own_unless_a_group_names_it() {
    let toolbox = Folder::new().toolbox(
        "tools.refund.command = ['true']
         tools.look_up = { command = ['true'], effect = 'read' }
         groups.support.tools = ['look_up']",
    );
    let groups = toolbox.groups();
    let group = |name: &str| groups.iter().find(|group| group.name == name);
    let rule = |name| group(name).map(|group| (group.tools[0].effect, group.asks));
    assert_eq!(rule("refund"), Some((Effect::Write, true)));
    assert_eq!(rule("support"), Some((Effect::Read, false)));
    assert_eq!(rule("look_up"), None);
}

#[tokio::test]
async fn manifests_load_as_people_save_them() {
    let folder = Folder::new();
    let windows = format!("\u{feff}{}", MANIFEST.replace('\n', "\r\n"));
    let json = toml::from_str::<serde_json::Value>(MANIFEST).unwrap().to_string();
    folder.write("tools/greet.sh", "echo hello");
    folder.write("tools/.#draft.toml", "an editor's lock file");
    folder.write("tools/plain.toml", MANIFEST);
    folder.write("tools/windows.TOML", &windows);
    folder.write(
        "tools/wide.toml",
        Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    folder.write("tools/json.json", format!("\u{feff}{json}"));
    folder.write("tools/other.toml", format!("name = 'named'\n{MANIFEST}"));

    let toolbox = folder.toolbox("tool_dirs = ['tools']");
    let groups = toolbox.groups();
    for name in ["plain", "windows", "wide", "json", "named"] {
        assert_eq!(success(call(&toolbox, name, name, json!({})).await), "hello");
        assert_eq!(groups.iter().find(|group| group.name == name).unwrap().description, "Grüßt");
    }
}

#[test]
fn a_bad_manifest_is_named_with_its_defect() {
    let cases: [(&[u8], &str); 6] = [
        (b"comand = ['x']", "unknown field `comand`"),
        (b"command = 'x y'", "command: invalid type"),
        (b"description = 'x'", "`command` is missing"),
        (b"command = ['x']\nparameters = 'none'", "`parameters` must be"),
        (b"\ncommand = [", "line 2"),
        (b"description = 'caf\xe9'", "save the text as UTF-8"),
    ];
    for (manifest, defect) in cases {
        let folder = Folder::new();
        folder.write("tools/bad.toml", manifest);
        let error = folder.rejection("tool_dirs = ['tools']");
        assert!(error.contains("bad.toml") && error.contains(defect), "{error}");
    }
}

#[test]
fn two_programs_cannot_share_a_name() {
    let folder = Folder::new();
    folder.write("tools/greet.toml", MANIFEST);
    let error = folder.rejection("tool_dirs = ['tools']\ntools.greet.command = ['true']");
    assert!(error.contains("two tools are named `greet`"), "{error}");
}
