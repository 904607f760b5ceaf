use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::Arc;

use polybolt_config::testing::{id_of, topology};
use polybolt_config::{Connector, FileOrStdio, LetterStore, ReadFrom, SinkConfig, Topology};
use polybolt_connector::Clock;
use polybolt_connector::testing::*;
use polybolt_core::value::samples::{packed, seeded};
use polybolt_core::{AssignmentId, HopRecord, Position, SinkEvent, SourceCommand, SourceEvent};
use polybolt_formats::letters::{sample_of_tuple, sample_tuple};
use polybolt_formats::record::Record;
use polybolt_formats::rows::Layouts;
use proptest::prelude::*;
use tempfile::{TempDir, tempdir};

use crate::appender::Appender;
use crate::{FileInput, FileSink, FileSource, Lines, probe};

const TOPOLOGY: &str = "
spouts:
  in: {file: {path: in.txt}, outputs: [value, offset, topic], dead_letters: {file: {path: dead.jsonl}}}
  other: {file: {path: in.txt}, outputs: [offset]}
sinks:
  out: {inputs: [in, other], file: {path: new/folder/out.jsonl}}
";

fn project() -> (TempDir, Arc<Topology>) {
    let folder = tempdir().unwrap();
    let topology = topology(TOPOLOGY, folder.path());
    (folder, topology)
}

fn source_of(topology: &Topology, name: &str, input: FileInput) -> TestSource {
    let batcher = topology.batcher(id_of(topology, name)).unwrap();
    TestSource::start(name, FileSource { input, batcher, clock: Clock::start(), journal: None })
}

fn spout(topology: &Topology, name: &str) -> TestSource {
    let (_, source) = topology.source(id_of(topology, name)).unwrap();
    let ReadFrom::File(file) = source.from.clone() else { panic!("{name} reads no file") };
    source_of(topology, name, FileInput::Lines(file, topology.plan.max_frame_bytes))
}

fn redriving(topology: &Topology, name: &str) -> TestSource {
    let input = match topology.letter_store(id_of(topology, name)) {
        Some(LetterStore::File(FileOrStdio::Path(path))) => FileInput::DeadLetters(path.clone()),
        _ => FileInput::Empty,
    };
    source_of(topology, name, input)
}

fn writing(topology: &Topology, name: &str) -> TestSink {
    let id = id_of(topology, name);
    let sink = match &topology.connectors[&id] {
        Connector::Sink(SinkConfig::File(file)) => {
            FileSink::of_tuples(file, Layouts::new(&topology.plan, id))
        }
        Connector::DeadLetters(LetterStore::File(file)) => FileSink::of_letters(file, "in"),
        other => panic!("{other:?} writes no file"),
    };
    TestSink::start(name, sink, id_of(topology, "in"))
}

/// Gives its bytes a few at a time.
struct Trickle(io::Cursor<Vec<u8>>, u64);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(self.1).read(buffer)
    }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn text_as_editors_save_it_reads_like_clean_text(
        lines in prop::collection::vec(" ?|[ a-zé]{0,3}x ?", 0..12),
        (encoding, end) in (0..4, "\r?\n"),
        (has_last_end, step) in (any::<bool>(), 1..40u64),
    ) {
        let text = lines.join(&end) + if has_last_end { &end } else { "" };
        let bytes = match encoding {
            0 => text.into_bytes(),
            1 => format!("\u{feff}{text}").into_bytes(),
            2 => utf16(&text, u16::to_le_bytes),
            _ => utf16(&text, u16::to_be_bytes),
        };

        let chunks = Lines::new(Trickle(io::Cursor::new(bytes), step), String::new(), 8);
        let own = |(number, line): (i64, &[u8])| (number, String::from_utf8(line.to_vec()).unwrap());
        let found: Vec<_> = chunks.flat_map(|chunk| Vec::from_iter(chunk.unwrap().iter().map(own))).collect();

        let expected = (0..).zip(lines).filter(|(_, line)| !line.trim().is_empty());
        prop_assert_eq!(found, Vec::from_iter(expected));
    }
}

#[test]
fn the_lines_of_a_file_in_utf_16_are_estimated_from_its_own_size() {
    let bytes = utf16(&"123456789\n".repeat(100_000), u16::to_le_bytes);
    let length = bytes.len() as u64;
    let lines = Lines::new(io::Cursor::new(bytes), String::new(), 9).of_length(length);

    let estimates = Vec::from_iter(lines.map(|chunk| chunk.unwrap().estimated_lines));

    assert!(estimates.iter().all(|lines| (99_900..100_100).contains(lines)), "{estimates:?}");
    assert_eq!(estimates.last(), Some(&100_000));
}

#[test]
fn a_long_line_is_named_after_the_lines_before_it_are_given() {
    let endless = io::Cursor::new("1234\n\n").chain(io::repeat(b'x'));
    let mut lines = Lines::new(endless, "in.txt".into(), 4);

    assert_eq!(Vec::from_iter(lines.next().unwrap().unwrap().iter()), [(0, &b"1234"[..])]);
    assert!(lines.next().unwrap().unwrap_err().to_string().starts_with("in.txt line 3 is longer"));
    assert!(lines.next().is_none());
}

#[test]
fn a_file_spout_numbers_its_lines_and_sends_only_with_credit() {
    let (folder, topology) = project();
    fs::write(folder.path().join("in.txt"), "a\n\nb").unwrap();

    let without_credit = spout(&topology, "in").close(Vec::new());
    let reading = spout(&topology, "in").drain();

    assert!(matches!(without_credit[..], [SourceEvent::Assigned(_)]));
    assert_eq!(reading.tuples, [r#"["a",0,"in.txt"]"#, r#"["b",2,"in.txt"]"#]);
    assert_eq!(reading.positions.last().unwrap().offset, 3);
}

#[test]
fn a_held_file_sends_nothing_until_it_is_let_go() {
    let (folder, topology) = project();
    fs::write(folder.path().join("in.txt"), "a\nb\n").unwrap();
    let source = spout(&topology, "in");
    source.handle.send(SourceCommand::Hold(vec![polybolt_core::AssignmentId(0)]));
    source.handle.send(SourceCommand::Credit(1));

    // It passes over any records before the end's report.
    source.await_end(1..10);
    source.handle.send(SourceCommand::Hold(Vec::new()));

    assert_eq!(source.drain().tuples.len(), 2);
}

#[test]
fn a_pipe_delivers_lines_as_they_come_and_closes_while_silent() {
    let (folder, topology) = project();
    let path = folder.path().join("in.txt");
    nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let source = spout(&topology, "in");
    source.handle.send(SourceCommand::Credit(5));
    let mut pipe = fs::File::options().write(true).open(path).unwrap();

    io::Write::write_all(&mut pipe, b"whole\n\nhalf").unwrap();

    assert!(matches!(source.next(), SourceEvent::Assigned(_)));
    assert!(matches!(source.next(), SourceEvent::Records(records) if records.tuples.len() == 1));
    assert!(source.close(Vec::new()).is_empty());
}

#[test]
fn a_missing_file_is_named_by_the_probe_and_by_the_spout() {
    let (folder, topology) = project();

    let errors = Vec::from_iter(topology.endpoints().filter_map(|(_, file)| probe(file).err()));
    let reading = spout(&topology, "in").drain();

    assert_eq!(errors.len(), 2);
    assert!(errors.iter().all(|error| error.to_string().contains("in.txt: No such file")));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    assert!(reading.failure.unwrap().contains("in.txt: No such file"));
}

#[test]
fn a_sink_makes_its_folders_and_names_each_input_s_fields() {
    let (folder, topology) = project();
    let mut sink = writing(&topology, "out");

    sink.write(tuples(&[r#"["a\n",1,{"$bytes":"/w=="}]"#]));
    sink.sender.component = id_of(&topology, "other");
    sink.write(tuples(&["[2]"]));

    let expected = "{\"value\":\"a\\n\",\"offset\":1,\"topic\":\"/w==\"}\n{\"offset\":2}\n";
    assert_eq!(fs::read_to_string(folder.path().join("new/folder/out.jsonl")).unwrap(), expected);
}

/// The file and the one beside it, after a sink has added a line to `before`.
fn after_a_write_to(before: &[u8]) -> (Vec<u8>, Option<Vec<u8>>) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("out.jsonl");
    fs::write(&path, before).unwrap();
    Appender::new(&path).append(b"{}\n").unwrap();
    (fs::read(&path).unwrap(), fs::read(folder.path().join("out.jsonl.unfinished")).ok())
}

#[test]
fn a_last_line_that_lacks_only_its_line_end_is_kept() {
    for text in
        ["{\"a\":1}", "{}\n{\"a\":1}\r", "\u{feff}{}", "id,name\n1,Ann", "[1,", "{\"a\":1}{\"b\""]
    {
        let expected = format!("{text}\n{{}}\n").into_bytes();
        assert_eq!(after_a_write_to(text.as_bytes()), (expected, None), "{text}");
    }
}

#[test]
fn a_line_that_was_cut_short_anywhere_is_moved_aside() {
    let line = r#"{"a":[-1.5e-7,true,null],"é":"\n\u0001"}"#.as_bytes();
    let long = [b"{\"", &[b'x'; 200_000][..]].concat();
    let cuts = (1..line.len()).map(|length| &line[..length]);
    for torn in cuts.chain([&long[..], b"{\"a\0\0", b"\0\0"]) {
        let expected = (b"1\n{}\n".to_vec(), Some([torn, b"\n"].concat()));
        assert_eq!(after_a_write_to(&[b"1\n", torn].concat()), expected);
    }
}

#[test]
fn a_line_that_cannot_be_moved_aside_stays() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "{\"cut").unwrap();
    fs::create_dir(folder.path().join("out.unfinished")).unwrap();

    Appender::new(&path).append(b"{}\n").unwrap();

    assert_eq!(fs::read_to_string(path).unwrap(), "{\"cut\n{}\n");
}

#[test]
fn a_full_disk_is_an_outage_that_names_the_file() {
    let yaml = "spouts: {in: {file: {path: a}}}\nsinks: {out: {inputs: [in], file: {path: full}}}";
    let folder = tempdir().unwrap();
    symlink("/dev/full", folder.path().join("full")).unwrap();
    let mut sink = writing(&topology(yaml, folder.path()), "out");

    sink.send(tuples(&["[1]"]));

    assert!(matches!(sink.next(), SinkEvent::Outage(why) if why.contains("full: No space left")));
}

fn write_letters(sink: &mut TestSink, values: &[&str]) {
    let record = |value: &&str| {
        sample_tuple(&Record {
            topic: "old",
            offset: 40,
            value: Some(value.as_bytes()),
            ..Record::default()
        })
    };
    sink.write(values.iter().map(record).collect());
}

fn stored_values(folder: &TempDir) -> Vec<String> {
    let text = fs::read_to_string(folder.path().join("dead.jsonl")).unwrap();
    let value = |line: &str| {
        serde_json::from_str::<serde_json::Value>(line)
            .map_or(line.to_owned(), |letter| letter["value"].as_str().unwrap().to_owned())
    };
    text.lines().map(value).collect()
}

#[test]
fn a_redrive_removes_only_its_finished_letters_while_a_sink_appends() {
    let (folder, topology) = project();
    let path = folder.path().join("dead.jsonl");
    let mut sink = writing(&topology, "in.dead_letters");
    write_letters(&mut sink, &["foreign", "done", "unfinished"]);
    let text = fs::read_to_string(&path).unwrap().replacen(r#""in""#, r#""gone""#, 1);
    // As an editor might leave it.
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n").trim_end())).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();

    let source = redriving(&topology, "in");
    let reading = source.read();
    write_letters(&mut sink, &["done"]);
    source.close(vec![Position { assignment: AssignmentId(0), offset: 2 }]);
    write_letters(&mut sink, &["later"]);

    assert_eq!(reading.tuples, [r#"["done",40,"old"]"#, r#"["unfinished",40,"old"]"#]);
    assert_eq!(stored_values(&folder), ["foreign", "unfinished", "done", "later"]);
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_letter_that_an_edit_moves_up_during_a_redrive_is_not_taken_for_a_finished_one() {
    let (folder, topology) = project();
    let path = folder.path().join("dead.jsonl");
    write_letters(&mut writing(&topology, "in.dead_letters"), &["done", "kept"]);
    let source = redriving(&topology, "in");
    source.read();

    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.split_once('\n').unwrap().1).unwrap();
    source.close(vec![Position { assignment: AssignmentId(0), offset: 1 }]);

    assert_eq!(stored_values(&folder), ["kept"]);
}

#[test]
fn a_redrive_waits_for_another_that_is_rewriting_the_file() {
    let (folder, topology) = project();
    write_letters(&mut writing(&topology, "in.dead_letters"), &["done"]);
    let source = redriving(&topology, "in");
    let finished = source.read().positions;
    let other = fs::File::open(folder.path().join("dead.jsonl")).unwrap();
    other.lock().unwrap();

    source.handle.send(SourceCommand::Close(finished));

    assert!(matches!(source.next(), SourceEvent::Outage(why) if why.contains("holds its lock")));
    other.unlock().unwrap();
    while !matches!(source.next(), SourceEvent::Closed) {}
    assert!(stored_values(&folder).is_empty());
}

#[test]
fn a_damaged_letter_stops_a_redrive_and_is_kept_with_those_after_it() {
    let (folder, topology) = project();
    let path = folder.path().join("dead.jsonl");
    write_letters(&mut writing(&topology, "in.dead_letters"), &["before", "after"]);
    fs::write(&path, fs::read_to_string(&path).unwrap().replacen('\n', "\n{torn\n", 1)).unwrap();

    let reading = redriving(&topology, "in").drain();

    assert!(reading.failure.unwrap().contains("dead.jsonl line 2 cannot be redriven"));
    assert_eq!(stored_values(&folder), ["{torn", "after"]);
}

/// Stores the letter of a tuple between those of the records `before` and `after`.
fn write_tuple_letter(topology: &Topology, [component, stream, receiver, values]: [&str; 4]) {
    let mut sink = writing(topology, "in.dead_letters");
    let tuple = HopRecord { component, stream, tuple: &packed(values), origin: None };
    write_letters(&mut sink, &["before"]);
    sink.write([sample_of_tuple(receiver, &tuple)].into_iter().collect());
    write_letters(&mut sink, &["after"]);
}

#[test]
fn a_redrive_returns_a_letter_s_tuple_and_then_removes_the_letter() {
    let (folder, topology) = project();
    write_tuple_letter(&topology, ["other", "default", "out", "[7]"]);

    let reading = redriving(&topology, "in").drain();

    assert_eq!(reading.returned, ["1: other to out: [7]"]);
    assert_eq!((reading.tuples.len(), reading.positions.last().unwrap().offset), (2, 3));
    assert!(stored_values(&folder).is_empty());
}

#[test]
fn a_tuple_that_the_topology_has_no_place_for_stops_a_redrive_and_is_kept() {
    for (letter, why) in [
        (["other", "default", "gone", "[7]"], "for `gone`, and the topology has no bolt or sink"),
        (["other", "default", "in.dead_letters", "[7]"], "has no bolt or sink"),
        (["gone", "default", "out", "[7]"], "of `gone`, which is no input of `out`"),
        (["other", "late", "out", "[7]"], "`late` of `other`, which is no input"),
        (
            ["other", "default", "out", "[7, 8]"],
            "2 values, and the stream `default` of `other` has 1",
        ),
    ] {
        let (folder, topology) = project();
        write_tuple_letter(&topology, letter);

        let reading = redriving(&topology, "in").drain();

        let failure = reading.failure.unwrap();
        assert!(
            failure.contains("line 2 cannot be redriven") && failure.contains(why),
            "{failure}"
        );
        assert!(reading.returned.is_empty());
        let kept = fs::read_to_string(folder.path().join("dead.jsonl")).unwrap();
        assert!(kept.starts_with(r#"{"version":2"#) && kept.lines().count() == 2, "{kept}");
    }
}

#[test]
fn a_redrive_with_no_letters_just_ends() {
    let (folder, topology) = project();

    for spout in ["in", "other"] {
        let reading = redriving(&topology, spout).drain();
        assert_eq!((reading.tuples.len(), reading.failure), (0, None));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_file_s_end_is_told_without_credit() {
    let (folder, topology) = project();
    fs::write(folder.path().join("in.txt"), "line\n".repeat(100_000)).unwrap();

    spout(&topology, "in").await_end(99_990..100_010);
}
