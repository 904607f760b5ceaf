//! Reads a Flux file, with its includes.

mod file;
mod filter;
mod jvm;
mod kafka_bolt;
mod kafka_properties;
mod kafka_spout;
mod objects;
mod shell;
mod streams;
mod zookeeper_spout;

use std::path::{Path, PathBuf};

use self::file::{FluxFile, Item};
use self::filter::Filter;
use self::objects::{FluxImporter, JavaObject, OBJECT_KEYS};
use super::args::ImportArgs;
use super::draft::{DraftComponent, DraftTopology, JsonMap, Section};
use super::error::ImportError;
use super::notes::ImportNotes;

const TOP_KEYS: &[&str] =
    &["name", "config", "includes", "components", "spouts", "bolts", "streams"];
const COMPONENT_KEYS: &[&str] = &["parallelism", "numTasks", "config"];
const MAX_INCLUDES: usize = 64;

/// The main file and its includes as one.
#[derive(Default)]
struct Merged<'f> {
    name: Option<&'f str>,
    config: JsonMap,
    objects: Vec<(&'f str, Item<'f>)>,
    spouts: Vec<(&'f str, Item<'f>)>,
    bolts: Vec<(&'f str, Item<'f>)>,
    streams: Vec<Item<'f>>,
}

pub(super) fn read(
    path: &Path,
    options: &ImportArgs,
    notes: &mut ImportNotes,
) -> Result<DraftTopology, ImportError> {
    let filter = Filter::new(options)?;
    let main = FluxFile::read(path, &filter, notes)?;
    let includes = includes(main.root(), &filter, notes)?;
    let mut merged = Merged::default();
    merged.add(main.root(), false, notes)?;
    for (file, overrides) in &includes {
        merged.add(file.root(), *overrides, notes)?;
    }
    if merged.spouts.is_empty() {
        return Err(match main.root().get("topologySource") {
            Some(source) => source.error("a topology that Java code builds cannot be imported"),
            None => main.root().error("this is not a Flux topology: it has no `spouts`"),
        });
    }
    let mut importer = FluxImporter::new(merged.objects, notes);
    let mut components: Vec<DraftComponent> = Vec::new();
    for (section, entries) in [(Section::Spouts, merged.spouts), (Section::Bolts, merged.bolts)] {
        for (id, item) in entries {
            if components.iter().any(|component| component.name == id) {
                return Err(item.error("a spout already has this id"));
            }
            components.push(importer.component(
                DraftComponent::new(id, section),
                item,
                &merged.config,
            )?);
        }
    }
    importer.streams(&merged.streams, &mut components)?;
    kafka_bolt::drop_absent_keys(&mut components, &mut importer);
    importer.note_unused();
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    Ok(DraftTopology {
        name: merged.name.unwrap_or(&stem).to_owned(),
        config: merged.config,
        components,
    })
}

/// Each included file, and whether it overrides what came before.
fn includes(
    root: Item<'_>,
    filter: &Filter,
    notes: &mut ImportNotes,
) -> Result<Vec<(FluxFile, bool)>, ImportError> {
    let entries = root.list("includes")?;
    if let Some(extra) = entries.get(MAX_INCLUDES) {
        return Err(extra.error(format!("a file may include at most {MAX_INCLUDES} others")));
    }
    let mut files = Vec::new();
    for include in entries {
        let flag = |key| include.get(key).is_some_and(Item::is_true);
        let name = include.require("file")?;
        let path = locate(name.text()?, flag("resource"), &root.file.path);
        if path.is_none() && flag("resource") {
            let how = "if it is in a jar, unpack it beside the Flux file and import again";
            notes.add(format!("the resource {} is left out: {how}", name.text()?));
            continue;
        }
        let path = path.ok_or_else(|| {
            name.error("this file is not in the working folder, or in or above the Flux file's")
        })?;
        let file = FluxFile::read(&path, filter, notes)?;
        if file.root().get("includes").is_some() {
            notes.add(format!(
                "{}: as in Flux, an include's own `includes` are ignored",
                path.display()
            ));
        }
        files.push((file, flag("override")));
    }
    Ok(files)
}

/// Flux looks in its working folder, or for a resource on the classpath, whose root is above the file.
fn locate(name: &str, is_resource: bool, main: &Path) -> Option<PathBuf> {
    let name = if is_resource { name.trim_start_matches('/') } else { name };
    let here = (!is_resource).then(|| PathBuf::from(name));
    let above = main.ancestors().skip(1).map(|folder| folder.join(name));
    here.into_iter().chain(above).find(|path| path.is_file())
}

impl<'f> Merged<'f> {
    fn add(
        &mut self,
        root: Item<'f>,
        overrides: bool,
        notes: &mut ImportNotes,
    ) -> Result<(), ImportError> {
        let file = root.file.path.file_name().unwrap_or_default().to_string_lossy();
        root.note_other_keys(TOP_KEYS, &file, notes)?;
        let name = root.get("name").map(Item::text).transpose()?;
        self.name = if overrides { name.or(self.name) } else { self.name.or(name) };
        for (key, value) in root.get("config").map(Item::table).transpose()?.unwrap_or_default() {
            if overrides || !self.config.contains_key(&key) {
                self.config.insert(key, value);
            }
        }
        let lists = [
            ("components", &mut self.objects),
            ("spouts", &mut self.spouts),
            ("bolts", &mut self.bolts),
        ];
        for (key, known) in lists {
            for item in root.list(key)? {
                let id = item.require("id")?.text()?;
                let Some((_, earlier)) = known.iter_mut().find(|(earlier, _)| *earlier == id)
                else {
                    known.push((id, item));
                    continue;
                };
                let replaces = overrides || std::ptr::eq(earlier.file, item.file);
                let winner = if replaces { "later" } else { "earlier" };
                notes.add(format!(
                    "{file}: `{id}` is defined again, and as in Flux the {winner} is used"
                ));
                if replaces {
                    *earlier = item;
                }
            }
        }
        self.streams.extend(root.list("streams")?);
        Ok(())
    }
}

impl<'f> FluxImporter<'f, '_> {
    fn component(
        &mut self,
        mut component: DraftComponent,
        item: Item<'f>,
        shared: &JsonMap,
    ) -> Result<DraftComponent, ImportError> {
        let name = component.name.clone();
        item.note_other_keys(
            &[OBJECT_KEYS, COMPONENT_KEYS].concat(),
            &format!("`{name}`"),
            self.notes,
        )?;
        let object = JavaObject::read(item)?;
        let mut config = JsonMap::new();
        let is_process = match component.section {
            Section::Spouts if object.is("KafkaSpout") => {
                self.kafka_spout(&mut component, &object)?;
                false
            }
            Section::Bolts if object.is("KafkaBolt") => {
                self.kafka_bolt(&mut component, &object, shared)?;
                false
            }
            Section::Bolts if object.is("LogInfoBolt") => {
                self.log_bolt(&mut component);
                false
            }
            _ if object.is("FluxShellSpout") || object.is("FluxShellBolt") => {
                config = self.shell(&mut component, &object)?;
                true
            }
            _ => {
                self.stub(&mut component, &object)?;
                true
            }
        };
        config.extend(item.get("config").map(Item::table).transpose()?.unwrap_or_default());
        // Storm starts a process for each task, however many executors share them.
        let tasks = item.get("numTasks").filter(|tasks| tasks.node.text() != Some("-1"));
        let tasks = tasks.or(item.get("parallelism")).map(Item::json).transpose()?;
        match tasks.filter(|tasks| tasks != 1) {
            Some(_) if config.contains_key("topology.tasks") => {}
            Some(tasks) if is_process => component.set("parallelism", tasks),
            Some(_) => self.note(&name, "its parallelism is dropped: the host runs it as one task"),
            None => {}
        }
        if is_process {
            component.set_unless_empty("config", config);
        } else {
            for (key, value) in config {
                match key.as_str() {
                    "topology.max.spout.pending" if component.section == Section::Spouts => {
                        component.set("max_pending", value);
                    }
                    _ => self.note(&name, format!("its setting `{key}` is not carried over")),
                }
            }
        }
        Ok(component)
    }
}
