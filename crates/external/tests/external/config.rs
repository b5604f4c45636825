//! The config: its defects, its paths, and what of it is stored.

use std::path::Path;

use taskloom_tools::ToolsConfig;

use crate::support::*;

const WITH_SECRETS: &str = "
    shell.env.A = 'secret-1'
    tools.job = { command = ['printenv', 'B'], env.B = 'secret-2' }
    mcp.local = { command = ['server'], env.C = 'secret-3' }
    mcp.query = { url = 'http://localhost/mcp?key=secret-4', headers.D = 'secret-5' }
    mcp.login.url = 'http://me:secret-6@localhost/mcp'
    mcp.plain.url = 'http://localhost/plain'";

#[test]
fn a_stored_config_has_no_secret() {
    let config = Folder::new().config(WITH_SECRETS);
    let stored = serde_json::to_string(&config.without_secrets()).unwrap();
    assert!(!stored.contains("secret-") && stored.contains("localhost/plain"), "{stored}");
}

#[test]
fn paths_count_from_the_config_or_from_home() {
    let toml = "tool_dirs = ['tools', '/opt/tools']\nshell.read_paths = ['~/.cargo']";
    let mut config: ToolsConfig = toml::from_str(toml).unwrap();
    config.resolve_paths(Path::new(""));
    let here = std::env::current_dir().unwrap();
    assert_eq!(config.tool_dirs, [here.join("tools"), "/opt/tools".into()]);
    assert_eq!(config.shell.read_paths, [std::env::home_dir().unwrap().join(".cargo")]);
}

#[test]
fn a_defect_is_named_before_anything_runs() {
    for (toml, defect) in [
        ("tool_dirs = ['absent']", "cannot read the tools folder"),
        ("tools.job.description = 'x'", "tools.job: `command` is missing"),
        ("mcp.git.description = 'x'", "mcp.git: give a `command` or a `url`"),
        ("mcp.git = { command = ['x'], url = 'y' }", "not both"),
        ("mcp.git = { command = ['x'], headers.a = 'b' }", "need a `url`"),
        ("mcp.git = { url = 'y', env.a = 'b' }", "need a `command`"),
        #[cfg(not(feature = "mcp"))]
        ("mcp.git.command = ['x']", "the Cargo feature `mcp`"),
        #[cfg(not(feature = "web"))]
        ("web.timeout_s = 5", "the Cargo feature `web`"),
    ] {
        let error = Folder::new().rejection(toml);
        assert!(error.contains(defect), "{error}");
    }
}
