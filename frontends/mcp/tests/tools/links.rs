//! What a move does to the links between notes.

use serde_json::{Value, json};

use crate::machine::Machine;

async fn relocate(machine: &Machine, from: &str, to: &str, update_links: bool) -> Value {
    let arguments = json!({ "from": format!("notes:{from}"), "to": format!("notes:{to}"), "update_links": update_links });
    let moved = machine.client().await.ok("stash_move", arguments).await;
    json!([moved["links_updated"], moved["links_broken"]])
}

#[tokio::test]
async fn each_kind_of_link_keeps_its_style_and_code_is_left_alone() {
    let cases = [
        (
            "[[Old plan]] [[old PLAN#Costs|the plan]] ![[Old plan.md]]",
            "[[New (2)]] [[New (2)#Costs|the plan]] ![[New (2).md]]",
        ),
        ("| [[a/Old plan\\|x]] |", "| [[b/New (2)\\|x]] |"),
        (
            "[x](a/Old%20plan.md#top \"t\") [y](<./a/Old plan.md>)",
            "[x](b/New%20%282%29.md#top \"t\") [y](<./b/New %282%29.md>)",
        ),
        ("[r]: /a/Old%20plan", "[r]: /b/New%20%282%29"),
        (
            "`[[Old plan]]`\n\n```\n[[Old plan]]\n```\n\n    [[Old plan]]",
            "`[[Old plan]]`\n\n```\n[[Old plan]]\n```\n\n    [[Old plan]]",
        ),
        (
            "[w](https://example.com/a/Old%20plan.md) [[Older]]",
            "[w](https://example.com/a/Old%20plan.md) [[Older]]",
        ),
    ];
    let [old, new] = [cases.map(|it| it.0), cases.map(|it| it.1)].map(|it| it.join("\n\n"));
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let machine = Machine::local();
    machine.put("index.md", old.clone());
    machine.put("windows.MD", saved(&old));
    machine.put("code.py", "[[Old plan]]");
    machine.put("a/Old plan.md", "![](pic.png) [up](../index.md) [[index]]");
    machine.put("a/pic.png", b"\xff".to_vec());

    assert_eq!(relocate(&machine, "a/Old plan.md", "b/New (2).md", false).await, json!([null, 15]));
    assert_eq!(machine.text("index.md"), old);
    relocate(&machine, "b/New (2).md", "a/Old plan.md", false).await;
    assert_eq!(relocate(&machine, "a/Old plan.md", "b/New (2).md", true).await, json!([15, null]));
    assert_eq!((machine.text("index.md"), machine.text("windows.MD")), (new.clone(), saved(&new)));
    assert_eq!(machine.text("b/New (2).md"), "![](../a/pic.png) [up](../index.md) [[index]]");
    assert_eq!(machine.text("code.py"), "[[Old plan]]");
}

#[tokio::test]
async fn only_links_that_would_lead_elsewhere_change() {
    let machine = Machine::local();
    machine.put("index.md", "[[one]] [[d/two]] [[日記]] [[todo]]");
    machine.put("d/one.md", "[two](two.md)");
    ["d/two.md", "d/日記.md", "far/away/todo.md", "draft.md"]
        .into_iter()
        .for_each(|path| machine.put(path, ""));
    assert_eq!(relocate(&machine, "d", "e", true).await, json!([1, null]));
    assert_eq!(relocate(&machine, "e/日記.md", "e/日誌.md", true).await, json!([1, null]));
    assert_eq!(relocate(&machine, "draft.md", "todo.md", true).await, json!([1, null]));
    assert_eq!(relocate(&machine, "e/one.md", "e/#1.md", true).await, json!([0, 1]));
    assert_eq!(machine.text("index.md"), "[[one]] [[e/two]] [[日誌]] [[away/todo]]");
    assert_eq!(machine.text("e/#1.md"), "[two](two.md)");
}

#[tokio::test]
async fn a_vault_in_a_directory_keeps_its_links_to_itself() {
    let machine = Machine::local();
    ["todo.md", "vault/todo.md", "vault/sub/a.md"]
        .into_iter()
        .for_each(|path| machine.put(path, "[[todo]]"));
    assert_eq!(relocate(&machine, "todo.md", "done.md", true).await, json!([1, null]));
    assert_eq!(machine.text("vault/sub/a.md"), "[[todo]]");
}
