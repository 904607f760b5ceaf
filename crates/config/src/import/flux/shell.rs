//! `FluxShellSpout` and `FluxShellBolt`.

use std::path::{Path, PathBuf};

use super::objects::{FluxImporter, JavaObject, MethodCall};
use crate::import::draft::{DraftComponent, JsonMap};
use crate::import::error::ImportError;
use crate::import::references::reference;

/// Storm starts a child in its jar's `resources/` folder. A Maven project keeps those files in one of these.
const RESOURCE_FOLDERS: &[&str] =
    &["resources", "multilang/resources", "src/main/resources/resources"];
/// Enough to climb from src/main/resources/flux/ to the project.
const FOLDERS_ABOVE: usize = 5;
const SCRIPT_ENDINGS: &[&str] = &[".py", ".rb", ".js", ".sh", ".php", ".pl", ".dll"];

impl<'f> FluxImporter<'f, '_> {
    /// Fills in the component, and returns its configuration.
    pub fn shell(
        &mut self,
        component: &mut DraftComponent,
        object: &JavaObject<'f>,
    ) -> Result<JsonMap, ImportError> {
        let command = match object.arguments.as_slice() {
            [command] => command.texts()?,
            [command, fields] => {
                *component.stream("default") = fields.texts()?;
                command.texts()?
            }
            _ => {
                return Err(object
                    .item
                    .error("`constructorArgs` must be a command, and may add its fields"));
            }
        };
        let mut config = JsonMap::new();
        let mut env = JsonMap::new();
        let mut in_resources = true;
        for call in &object.calls {
            match (call.method.as_str(), call.arguments.as_slice()) {
                _ if declare_stream(component, call)? => {}
                ("addComponentConfig", [key, value]) => {
                    config.insert(key.text()?.to_owned(), value.json()?);
                }
                ("setEnv", [variables]) => {
                    env.clear();
                    for (name, value) in variables.entries()? {
                        // Storm appends to the search path.
                        let before =
                            if name == "PATH" { reference(name) + ":" } else { String::new() };
                        env.insert(name.to_owned(), (before + value.text()?).into());
                    }
                }
                ("changeChildCWD", [change]) => in_resources = change.is_true(),
                (
                    "setDefaultStream" | "setNamedStream" | "addComponentConfig" | "setEnv"
                    | "changeChildCWD",
                    _,
                ) => {
                    return Err(call
                        .item
                        .error(format!("`{}` does not take these arguments", call.method)));
                }
                _ => self.skip(&component.name, call),
            }
        }
        let cwd =
            self.working_folder(&component.name, &command, &object.item.file.path, in_resources);
        component.set("command", command);
        component.set("cwd", cwd.to_string_lossy());
        component.set_unless_empty("env", env);
        Ok(config)
    }

    /// The folder that holds the command's script. It is absolute, so that the topology runs wherever it is saved.
    fn working_folder(
        &mut self,
        component: &str,
        command: &[String],
        file: &Path,
        in_resources: bool,
    ) -> PathBuf {
        let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let beside = file.parent().unwrap_or(&file).to_owned();
        let above = beside.ancestors().take(FOLDERS_ABOVE);
        let mut folders: Vec<PathBuf> = above
            .flat_map(|folder| RESOURCE_FOLDERS.iter().map(|name| folder.join(name)))
            .collect();
        let nearby = if in_resources { RESOURCE_FOLDERS.len() } else { 0 };
        folders.splice(nearby..nearby, [beside.clone()].into_iter().chain(std::env::current_dir()));
        let words = || command.iter().filter(|word| Path::new(word).is_relative());
        // A Python module counts as a script too.
        let holds = |folder: &Path, word: &str| {
            folder.join(word).is_file() || folder.join(word.replace('.', "/") + ".py").is_file()
        };
        if let Some(folder) = folders.iter().find(|folder| words().any(|word| holds(folder, word)))
        {
            return folder.clone();
        }
        if let Some(script) =
            words().find(|word| SCRIPT_ENDINGS.iter().any(|end| word.ends_with(end)))
        {
            self.note(
                component,
                format!("{script} was not found: set `cwd` to the folder that holds it"),
            );
        }
        folders.into_iter().find(|folder| folder.is_dir()).unwrap_or(beside)
    }
}

/// Applies the call if it declares a stream, and says whether it did.
pub(super) fn declare_stream(
    component: &mut DraftComponent,
    call: &MethodCall<'_>,
) -> Result<bool, ImportError> {
    match (call.method.as_str(), call.arguments.as_slice()) {
        ("setDefaultStream", [fields]) => *component.stream("default") = fields.texts()?,
        ("setNamedStream", [name, fields]) => *component.stream(name.text()?) = fields.texts()?,
        _ => return Ok(false),
    }
    Ok(true)
}
