//! Reads a streamparse project. Its topology is a Python class, so Python must load it.

mod project;

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;

use self::project::Project;
use super::args::ImportArgs;
use super::draft::{DraftComponent, DraftInput, DraftTopology, JsonMap, Section, Streams};
use super::error::ImportError;
use super::notes::{ImportNotes, print_stderr};

/// What describe.py prints.
#[derive(Deserialize)]
struct StreamparseTopology {
    python: String,
    classes: Vec<String>,
    config: JsonMap,
    components: Vec<ComponentSpec>,
}

#[derive(Deserialize)]
struct ComponentSpec {
    name: String,
    section: Section,
    runs: Implementation,
    par: Parallelism,
    config: JsonMap,
    inputs: Vec<DraftInput>,
    outputs: Streams,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Implementation {
    /// A program, and its one argument.
    Shell(String, String),
    Java(String),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Parallelism {
    Fixed(u64),
    ByEnvironment(HashMap<String, u64>),
}

pub(super) fn is_project(path: &Path) -> bool {
    path.is_dir()
        || path.ends_with("config.json")
        || path.extension().is_some_and(|end| end == "py")
}

pub(super) fn read(
    path: &Path,
    options: &ImportArgs,
    notes: &mut ImportNotes,
) -> Result<DraftTopology, ImportError> {
    let mut project = Project::open(path, options, notes)?;
    let description = describe(&project, options.python.as_deref().unwrap_or("python3".as_ref()))?;
    if let [first, others @ ..] = description.classes.as_slice()
        && !others.is_empty()
    {
        notes.add(format!(
            "as in streamparse, the class {first} is used, not {}",
            others.join(", ")
        ));
    }
    let mut config = std::mem::take(&mut project.config);
    config.extend(description.config);
    if let Some(folder) = config.get("pystorm.log.path").and_then(|path| path.as_str())
        && !project.root.join("src").join(folder).is_dir()
    {
        notes.add(format!(
            "make the folder {folder}, or remove `pystorm.log.path` to log through the host"
        ));
    }
    let specs = description.components.into_iter();
    let components =
        specs.map(|spec| component(spec, &project, &description.python, notes)).collect();
    let name = project.file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(DraftTopology { name, config, components })
}

fn describe(project: &Project, python: &Path) -> Result<StreamparseTopology, ImportError> {
    let path = project.file.clone();
    print_stderr(&format!(
        "note: running {} with {} to read its topology",
        path.display(),
        python.display()
    ));
    let unusable = |source| ImportError::NoPython { python: python.to_owned(), source };
    // The child starts in the project, where a relative path would mean something else.
    let program = match python.components().count() {
        1 => python.to_owned(),
        _ => std::path::absolute(python).map_err(unusable)?,
    };
    let output = Command::new(program)
        .args(["-B", "-c", include_str!("describe.py")])
        .args([&path, &project.root.join("src")])
        .current_dir(&project.root)
        .stderr(Stdio::inherit())
        .output()
        .map_err(unusable)?;
    if !output.status.success() {
        return Err(ImportError::Loading { path, status: output.status });
    }
    serde_json::from_slice(&output.stdout).map_err(|source| ImportError::Json { path, source })
}

fn component(
    spec: ComponentSpec,
    project: &Project,
    python: &str,
    notes: &mut ImportNotes,
) -> DraftComponent {
    let mut component = DraftComponent::new(&spec.name, spec.section);
    match spec.runs {
        Implementation::Shell(program, class) if program == "streamparse_run" => {
            let mut command = vec![python, "-m", "streamparse.run"];
            let serializer = project.serializer.as_deref().filter(|name| *name != "json");
            if let Some(name) = serializer {
                command.extend(["-s", name]);
            }
            command.push(&class);
            component.set("command", command);
            if let Some(name) = serializer {
                component.set("serializer", name);
            }
        }
        Implementation::Shell(program, script) if script.is_empty() => {
            component.set("command", [program])
        }
        Implementation::Shell(program, script) => component.set("command", [program, script]),
        Implementation::Java(class) => {
            component.stub(&class);
            notes.add(format!("`{}`: the arguments of {class} are not carried over", spec.name));
        }
    }
    component.set("cwd", project.root.join("src").to_string_lossy());
    let parallelism = match spec.par {
        Parallelism::Fixed(count) => count,
        Parallelism::ByEnvironment(counts) => match counts.get(&project.env) {
            Some(&count) => count,
            None => {
                notes.add(format!(
                    "`{}`: `par` has no entry for `{}`, so it is 1",
                    spec.name, project.env
                ));
                1
            }
        },
    };
    if parallelism > 1 && !spec.config.contains_key("topology.tasks") {
        component.set("parallelism", parallelism);
    }
    component.set_unless_empty("config", spec.config);
    DraftComponent { inputs: spec.inputs, outputs: spec.outputs, ..component }
}
