//! The generated parts of a file that is otherwise written by hand. Each lies between two comment lines.

/// What marks text as generated. On a region's first line, a colon and the region's argument may follow.
pub(super) const NOTICE: &str = "Generated from crates/config/src/keys by `make keys`";
const END: &str = "End of generated keys";

/// The argument of the region that this line starts, if it starts one.
pub(super) fn argument(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once(NOTICE)?;
    Some(rest.trim_end().trim_end_matches("-->").trim_matches([':', '.', ' ']))
}

/// Replaces the inside of each region with what `content` makes of its argument.
pub(super) fn fill(text: &str, content: impl Fn(&str) -> String) -> String {
    let mut filled = String::new();
    let mut lines = text.split_inclusive('\n');
    while let Some(line) = lines.next() {
        filled += line;
        if let Some(argument) = argument(line) {
            // Stopping at the next region's start keeps a lost end from swallowing handwritten text.
            let end = lines.find(|line| line.contains(END) || line.contains(NOTICE));
            let end = end.filter(|end| end.contains(END));
            filled += &content(argument);
            filled += end.unwrap_or_else(|| panic!("no `{END}` follows {line}"));
        }
    }
    filled
}

#[test]
#[should_panic(expected = "no `End of generated keys` follows")]
fn a_region_without_an_end_is_refused() {
    fill(&format!("# {NOTICE}\nby hand\n# {NOTICE}\n# {END}\n"), |_| String::new());
}
