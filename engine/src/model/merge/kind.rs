//! How a file merges, judged by its name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Markdown, which may open with front matter.
    Note,
    /// Plain text, and anything unknown.
    Text,
    Data(Format),
    /// Source code, settings and rows of values.
    Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Toml,
    Yaml,
}

const NOTES: &str = "markdown md mdown mdx mkd qmd rmd";
const JSON: &str = "avsc canvas code-workspace excalidraw geojson har ipynb json jsonc jsonld \
    webmanifest";
const YAML: &str = "base cff yaml yml";
const CODE: &str = "asm astro awk bash bat bazel bib bzl c cc cfg cjs clj cljs cmake cmd coffee \
    conf config cpp cr cs csproj css csv cts cu cxx d dart desktop diff dockerfile dot edn ejs el \
    elm env erb erl ex exs f90 fish fs gd gemspec glsl go gql gradle graphql groovy h haml hbs \
    hcl hh hpp hrl hs htm html ics ini j2 jade java jinja jl js json5 jsonl jsx kt kts less liquid \
    lisp lock lua m mjs mk ml mli mm mod mts mustache ndjson nim nix njk nu pas patch php pl \
    plist pm properties proto ps1 psm1 pug py pyi r rake rb rkt ron rs s sass sbt scala scm scss \
    service sh sln sol sql styl sum sv svelte svg swift tcl tf tfvars ts tsv tsx twig v vb vcf \
    vim vue wat xaml xhtml xml xsd xsl zig zsh";
/// Names that are code with no extension, or with any that is not known.
const CODE_NAMES: &str = "brewfile caddyfile codeowners containerfile dockerfile gemfile \
    gnumakefile jenkinsfile justfile makefile podfile procfile rakefile vagrantfile";

impl Kind {
    pub(super) fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let stem = name.split('.').next().unwrap_or(&name);
        let among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
        match name.as_str() {
            "cargo.lock" | "pipfile" | "poetry.lock" | "uv.lock" => Self::Data(Format::Toml),
            "composer.lock" | "flake.lock" | "pipfile.lock" => Self::Data(Format::Json),
            "cmakelists.txt" | "requirements.txt" | "robots.txt" => Self::Code,
            _ if among(NOTES, extension) => Self::Note,
            _ if among(JSON, extension) => Self::Data(Format::Json),
            _ if among(YAML, extension) => Self::Data(Format::Yaml),
            _ if extension == "toml" => Self::Data(Format::Toml),
            _ if extension == "txt" => Self::Text,
            _ if among(CODE, extension) || among(CODE_NAMES, stem) => Self::Code,
            // Hidden files, such as `.gitignore`, hold settings.
            _ if name.starts_with('.') => Self::Code,
            _ => Self::Text,
        }
    }
}
