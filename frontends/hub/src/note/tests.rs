use super::*;

/// Without the marks of lines.
fn html(note: &str) -> String {
    let lines = Regex::new(r#"<span data-line="\d+"></span>"#).unwrap();
    lines.replace_all(&Note::render(note).html, "").replace('\n', "")
}

#[test]
fn front_matter_is_a_table_however_the_file_was_saved() {
    let note = "---\ntitle: 'A: b'\ntags:\n  - x\n  - y\nempty:\nup: \"[[Home|top]]\"\n---\n# Hi";
    let wanted = concat!(
        r#"<table data-kind="properties"><tbody><tr><th>title</th><td>A: b</td></tr>"#,
        "<tr><th>tags</th><td>x, y</td></tr><tr><th>empty</th><td></td></tr>",
        r#"<tr><th>up</th><td><a data-link="0" data-heading="">top</a></td></tr></tbody></table><h1>Hi</h1>"#,
    );
    for saved in [note.to_owned(), note.replace('\n', "\r\n"), format!("\u{feff}{note}")] {
        assert_eq!(html(&saved), wanted);
        assert!(Note::render(&saved).html.contains(r#"<h1><span data-line="9">"#));
    }
    assert_eq!(html("\u{feff}# Hi"), "<h1>Hi</h1>");
    assert_eq!(html("---\na: [\n---\n"), "<pre><code>---a: [---</code></pre>");
}

#[test]
fn links_and_images_within_the_stash_are_numbered_and_those_outside_are_not_fetched() {
    let note =
        "[[A b#C d|e]] [f](../g%20h.md#i-j) ![[k.png]] [l](#m) ![n](https://o.example/p.png)";
    let targets = Note::render(note).links.into_iter().map(|it| (it.target, it.is_wiki));
    let wanted = [("A b", true), ("../g%20h.md", false), ("k.png", true)];
    assert_eq!(
        Vec::from_iter(targets),
        wanted.map(|(target, is_wiki)| (target.to_owned(), is_wiki))
    );
    let wanted = concat!(
        r#"<p><a data-link="0" data-heading="C%20d">e</a> <a data-link="1" data-heading="i%2Dj">f</a> "#,
        r#"<span data-kind="embed" data-link="2" data-heading="">k.png</span> <a data-heading="m">l</a> "#,
        r#"<a href="https://o.example/p.png" target="_blank" rel="noopener noreferrer">n</a></p>"#,
    );
    assert_eq!(html(note), wanted);
}

#[test]
fn an_anchor_that_is_left_open_spoils_no_later_link_and_an_image_has_a_word() {
    for anchor in ["<a name=top />", "<a name=top>", "<a href=#top>"] {
        assert!(
            html(&format!("{anchor} a\n\n[[b]]"))
                .ends_with(r#"<a data-link="0" data-heading="">b</a></p>"#)
        );
    }
    assert!(html("![](https://a.example/b.png)").ends_with(">image</a></p>"));
}

#[test]
fn harmless_html_shapes_the_text_and_the_rest_is_shown() {
    assert_eq!(html("<KBD class=a>b</kbd><!-- c --><br/>"), "<p><kbd>b</kbd><br></p>");
    assert_eq!(html("<div\n align='center'>a &amp; b</div>"), "<div>a &amp; b</div>");
    assert_eq!(html("<b onclick=x>a <script>"), "<p>&lt;b onclick=x&gt;a &lt;script&gt;</p>");
    assert_eq!(
        html("==a== `==b==` a == b == c"),
        r#"<p><mark data-kind="mark">a</mark> <code>==b==</code> a == b == c</p>"#
    );
}

#[test]
fn no_mixture_of_hostile_pieces_yields_another_tag_or_attribute() {
    let pieces = [
        "<img src=x onerror=y>",
        "\n\n",
        "<a href='javascript:\"x'>",
        "<div style=\"",
        "[[",
        "]]",
        "#\"><i x=",
        "[^",
        "]: a",
        "<",
        ">",
        "---\n",
        "<img src='\"' alt='<s x>'>",
        "![",
        "](",
        "<!--",
    ];
    let tag = Regex::new(r#"^/?(\w+)( /|( data-\w+="[\w%]*")*)$"#).unwrap();
    for number in 0..pieces.len().pow(4) {
        let source: String = (0..4).map(|place| pieces[number >> (4 * place) & 15]).collect();
        for written in Note::render(&source).html.split('<').skip(1) {
            let name = tag.captures(written.split_once('>').unwrap().0).map(|it| it[1].to_owned());
            assert!(name.is_some_and(|it| it != "img"), "<{written} from {source:?}");
        }
    }
}
