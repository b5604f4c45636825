//! MCP servers as they really behave, against `odd_server.sh`.

use serde_json::json;
use taskloom_tool::Toolbox;

use crate::support::*;

fn server(folder: &Folder, manner: &str, keys: &str) -> Toolbox {
    folder.write("work/odd.sh", include_str!("odd_server.sh"));
    folder.toolbox(&format!("[mcp.odd]\ncommand = 'sh'\nargs = ['odd.sh', '{manner}']\n{keys}"))
}

#[tokio::test]
async fn odd_schemas_and_half_a_character_cost_no_call_in_either_protocol() {
    for manner in ["classic", "modern"] {
        let folder = Folder::new();
        let toolbox = server(&folder, manner, "");
        assert_eq!(success(call(&toolbox, "odd", "get_half", json!({})).await), "cut \u{fffd}");
        let arguments = json!({"owner": null, "code": "7", "link": 1});
        assert_eq!(
            success(call(&toolbox, "odd", "echo", arguments).await),
            "owner:null,code:7,link:1"
        );
    }
}

#[tokio::test]
async fn progress_extends_a_call_up_to_its_ceiling() {
    let slowly = async |keys: &str| {
        let folder = Folder::new();
        call(&server(&folder, "classic", keys), "odd", "get_slowly", json!({})).await
    };
    let (extended, capped) =
        tokio::join!(slowly("timeout_s = 2"), slowly("timeout_s = 2\nmax_timeout_s = 2"));
    assert_eq!(success(extended), "finished");
    assert!(!capped.ok, "{capped:?}");
}

#[tokio::test]
async fn tools_picks_some_and_the_servers_instructions_come_with_them() {
    let folder = Folder::new();
    let scope =
        server(&folder, "classic", "tools = ['get_*']").scope(&["odd".into()]).await.unwrap();
    assert_eq!(
        Vec::from_iter(scope.specs().iter().map(|spec| &spec.name)),
        ["get_half", "get_slowly"]
    );
    assert!(format!("{:?}", scope.instructions).contains("Search before you get."));
}

#[tokio::test]
async fn a_failed_start_gives_the_servers_own_error() {
    let folder = Folder::new();
    let error = server(&folder, "refusing", "").scope(&["odd".into()]).await.unwrap_err();
    assert!(error.to_string().contains("set WIKI_TOKEN"), "{error}");
}
