//! Runs the Rust examples in `docs/` as doctests, and checks that none is left out.
//!
//! Rustdoc merges the examples into one program, which keeps them quick to build. An example that is
//! `compile_fail` or has a crate attribute is built on its own.

/// Includes the pages with these names as documentation, so that rustdoc tests them.
macro_rules! doctest_pages {
    ($($page:ident),*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../docs/", stringify!($page), ".md"))]
            mod $page {}
        )*

        #[cfg(test)]
        const INCLUDED: &[&str] = &[$(concat!(stringify!($page), ".md")),*];
    };
}

doctest_pages!(batches, casts, core, ecosystem, gateway, guide, kernels, mpi, shapes);

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::{fs, io};

    use super::INCLUDED;

    /// `.ci/cross guide` builds a crate from the blocks on this page that have a file name.
    const BUILT_AS_FILES: &str = "core.md";

    /// A fenced block of code.
    struct Block<'a> {
        /// The line number of the opening fence.
        line: usize,
        /// The words after the opening fence, such as `rust` and `no_run`.
        tags: Vec<&'a str>,
        /// Whether the text before the block is only a file's name and a colon.
        has_file_name: bool,
        code: Vec<&'a str>,
    }

    impl Block<'_> {
        /// Rustdoc takes a block with no language for Rust.
        fn is_rust(&self) -> bool {
            const RUST: [&str; 6] =
                ["rust", "rs", "ignore", "no_run", "should_panic", "compile_fail"];
            self.tags.first().is_none_or(|tag| RUST.contains(tag))
        }

        fn is_ignored(&self) -> bool {
            self.tags.iter().any(|tag| *tag == "rs" || tag.starts_with("ignore"))
        }
    }

    fn blocks(text: &str) -> Vec<Block<'_>> {
        let mut lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, text)| !text.is_empty());
        let (mut blocks, mut previous) = (Vec::new(), "");
        while let Some((line, text)) = lines.next() {
            if let Some(tags) = text.strip_prefix("```") {
                let name = previous.strip_prefix('`').and_then(|rest| rest.strip_suffix("`:"));
                let code = lines.by_ref().map(|(_, text)| text).take_while(|&text| text != "```");
                blocks.push(Block {
                    line,
                    tags: tags.split([',', ' ']).filter(|tag| !tag.is_empty()).collect(),
                    has_file_name: name.is_some_and(|name| !name.contains('`')),
                    code: code.collect(),
                });
            }
            previous = text;
        }
        blocks
    }

    /// Says what is wrong with each Rust block of a page.
    fn problems(page: &str, text: &str) -> Vec<String> {
        let problem = |block: &Block<'_>| {
            if !INCLUDED.contains(&page) {
                Some("add the page to `doctest_pages!`, or name the block's language")
            } else if block.is_ignored() && !(page == BUILT_AS_FILES && block.has_file_name) {
                Some("nothing builds this block; make it run, or mark it `rust,no_run`")
            } else if block.code.iter().any(|line| *line == "#" || line.starts_with("# ")) {
                Some("GitHub shows the lines that rustdoc hides; write the example without them")
            } else {
                None
            }
        };
        blocks(text)
            .iter()
            .filter(|block| block.is_rust())
            .filter_map(|block| Some(format!("docs/{page}:{}: {}", block.line, problem(block)?)))
            .collect()
    }

    #[test]
    fn every_rust_block_in_the_docs_is_tested() -> io::Result<()> {
        let mut found = Vec::new();
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs"))? {
            let entry = entry?;
            if let Some(page) = entry.file_name().to_str().filter(|name| name.ends_with(".md")) {
                found.extend(problems(page, &fs::read_to_string(entry.path())?));
            }
        }
        assert!(found.is_empty(), "\n{}", found.join("\n"));
        Ok(())
    }

    #[test]
    fn only_a_block_that_would_go_untested_is_reported() {
        for (page, text, expected) in [
            ("new.md", "```rust\nf();\n```", Some("add the page")),
            ("new.md", "```\nf();\n```", Some("add the page")),
            ("new.md", "```sh\n# A comment\n```\n\n```c\nf();\n```", None),
            ("guide.md", "```rust,no_run\nf();\n```", None),
            ("guide.md", "```rust\n# use a::f;\nf();\n```", Some("GitHub shows")),
            ("guide.md", "`src/lib.rs`:\n\n```rust,ignore\nf();\n```", Some("nothing builds")),
            ("core.md", "`src/lib.rs`:\n\n```rust,ignore\nf();\n```", None),
            ("core.md", "Call `f`:\n\n```rust,ignore\nf();\n```", Some("nothing builds")),
        ] {
            match (problems(page, text).as_slice(), expected) {
                ([], None) => {}
                ([problem], Some(words)) if problem.contains(words) => {}
                (found, _) => panic!("{text:?} in {page} gives {found:?}, not {expected:?}"),
            }
        }
    }
}
