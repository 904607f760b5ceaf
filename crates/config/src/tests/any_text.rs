use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SCRAPS: &[&str] = &[
    "\n",
    "\r",
    "  ",
    "\t",
    ": ",
    ", ",
    "[",
    "]",
    "{",
    "}",
    "- ",
    "? ",
    "\"",
    "'",
    "\\",
    "#",
    "&a ",
    "*a",
    "*process",
    "<<: ",
    "!!int ",
    "! ",
    "|\n",
    ">-\n",
    "---\n",
    "...\n",
    "%TAG",
    "${",
    "$${",
    "${THREE}",
    "${AWKWARD}",
    "${EMPTY}",
    "${file:key.txt}",
    "~",
    "0",
    "-1",
    "99999999999999999999",
    "1e999",
    "é",
    "漢😀",
    "\u{1b}[2J",
    "\u{feff}",
    "\u{85}",
    "\\0",
    "password: ",
    "lines",
    "count",
    "split",
    "out",
    "direct",
    "value.",
];

fn edited() -> impl Strategy<Value = String> {
    let edit = (any::<prop::sample::Index>(), 0..8usize, prop::sample::select(SCRAPS));
    prop::collection::vec(edit, 1..4).prop_map(|edits| {
        let mut text: Vec<char> = WORD_COUNT.chars().collect();
        for (place, cut, scrap) in edits {
            let start = place.index(text.len());
            text.splice(start..text.len().min(start + cut), scrap.chars());
        }
        text.into_iter().collect()
    })
}

fn fragments() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(SCRAPS), 0..24)
        .prop_map(|fragments| fragments.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_sound_plan_or_a_printable_error(
        text in prop_oneof![4 => edited(), 1 => fragments(), 1 => any::<String>()],
    ) {
        let Parsed { topology, diagnostics } = parsed(&text);
        let failed = diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
        prop_assert_eq!(topology.is_none(), failed);
        for diagnostic in &diagnostics {
            let shown = diagnostic.render("t.yaml", &text);
            prop_assert!(!shown.chars().any(|c| c.is_control() && c != '\n'), "{shown:?}");
        }
        if let Some(Topology { plan, .. }) = topology {
            prop_assert!(plan.tasks().iter().zip(1..).all(|((task, _), number)| task.0 == number));
            for (id, component) in plan.iter() {
                prop_assert!(component.process().is_none_or(|process| !process.command.is_empty()));
                for input in &component.inputs {
                    prop_assert!(input.from < id);
                    prop_assert!(input.stream.0 < plan.component(input.from).outputs.len());
                }
            }
        }
    }
}
