//! A streamparse project's files, and the settings of one of its environments.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::import::args::ImportArgs;
use crate::import::draft::JsonMap;
use crate::import::error::ImportError;
use crate::import::notes::ImportNotes;
use crate::read_text;

const LOG_KEYS: &[&str] = &["path", "file", "max_bytes", "backup_count", "level"];

#[derive(Deserialize)]
struct ConfigFile {
    topology_specs: Option<PathBuf>,
    virtualenv_specs: Option<PathBuf>,
    serializer: Option<String>,
    #[serde(default)]
    envs: serde_json::Map<String, Value>,
    #[serde(flatten)]
    rest: JsonMap,
}

#[derive(Default, Deserialize)]
struct ProjectEnvironment {
    serializer: Option<String>,
    #[serde(default)]
    options: JsonMap,
    #[serde(default)]
    log: JsonMap,
    #[serde(flatten)]
    rest: JsonMap,
}

pub(super) struct Project {
    pub root: PathBuf,
    /// The topology's file, whose stem is its name.
    pub file: PathBuf,
    pub env: String,
    pub serializer: Option<String>,
    pub config: JsonMap,
}

impl Project {
    pub fn open(
        path: &Path,
        options: &ImportArgs,
        notes: &mut ImportNotes,
    ) -> Result<Self, ImportError> {
        let path = path.canonicalize().map_err(ImportError::reading(path))?;
        let root = path.ancestors().take(4).find(|folder| folder.join("config.json").is_file());
        let root = root.ok_or_else(|| ImportError::NoProject(path.clone()))?.to_owned();
        let config_path = root.join("config.json");
        let invalid = |source| ImportError::Json { path: config_path.clone(), source };
        let mut config: ConfigFile = serde_json::from_str(
            &read_text(&config_path).map_err(ImportError::reading(&config_path))?,
        )
        .map_err(invalid)?;
        let file = match path.extension() {
            Some(extension) if extension == "py" && path.is_file() => path.clone(),
            _ => {
                let folder = config.topology_specs.unwrap_or("topologies".into());
                topology_file(&root.join(folder), options.name.as_deref())?
            }
        };
        let (env, settings) = if config.envs.is_empty() && options.env.is_none() {
            (String::new(), ProjectEnvironment::default())
        } else {
            let names = config.envs.keys().cloned().collect();
            let env = choose("environment", "--env", options.env.as_deref(), names)?;
            let settings = config.envs.remove(&env).unwrap_or_default();
            (env, serde_json::from_value(settings).map_err(invalid)?)
        };
        let requirements = root.join(config.virtualenv_specs.unwrap_or("virtualenvs".into()));
        let requirements =
            requirements.join(file.file_name().unwrap_or_default()).with_extension("txt");
        if requirements.is_file() {
            notes.add(format!(
                "no virtualenv is built: install {} yourself",
                requirements.display()
            ));
        }
        for hooks in ["tasks.py", "fabfile.py"].into_iter().filter(|name| root.join(name).is_file())
        {
            notes.add(format!("any pre_submit and post_submit hooks in {hooks} do not run"));
        }
        let serializer = settings.serializer.clone().or(config.serializer);
        Ok(Self { root, file, env, serializer, config: settings.into_config(config.rest, notes) })
    }
}

impl ProjectEnvironment {
    fn into_config(mut self, mut unused: JsonMap, notes: &mut ImportNotes) -> JsonMap {
        let mut config = self.options;
        for key in LOG_KEYS {
            let older = self.rest.remove(&format!("log_{key}"));
            let value = match self.log.remove(*key).filter(is_set).or(older.filter(is_set)) {
                Some(Value::String(level)) if *key == "level" => level.to_lowercase().into(),
                Some(value) => value,
                None => continue,
            };
            config.insert(format!("pystorm.log.{key}"), value);
        }
        unused.extend(self.rest);
        unused.extend(self.log.into_iter().map(|(key, value)| (format!("log.{key}"), value)));
        unused.retain(|_, value| is_set(value));
        if !unused.is_empty() {
            let keys: Vec<&str> = unused.keys().map(String::as_str).collect();
            notes.add(format!(
                "config.json: these have no use without a cluster: {}",
                keys.join(", ")
            ));
        }
        config
    }
}

/// Whether a setting has a value. streamparse's project template leaves many blank.
fn is_set(value: &Value) -> bool {
    !value.is_null() && value != "" && value.as_array().is_none_or(|items| !items.is_empty())
}

fn topology_file(folder: &Path, wanted: Option<&str>) -> Result<PathBuf, ImportError> {
    let mut names = Vec::new();
    for entry in folder.read_dir().map_err(ImportError::reading(folder))? {
        let name = entry.map_err(ImportError::reading(folder))?.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(".py"));
        names.extend(stem.filter(|stem| !stem.starts_with(['_', '.'])).map(str::to_owned));
    }
    if names.is_empty() {
        return Err(ImportError::NoTopology(folder.to_owned()));
    }
    names.sort();
    Ok(folder.join(choose("topology", "--name", wanted, names)? + ".py"))
}

/// The wanted one, or the only one.
fn choose(
    what: &'static str,
    flag: &'static str,
    wanted: Option<&str>,
    choices: Vec<String>,
) -> Result<String, ImportError> {
    match (wanted, choices.as_slice()) {
        (Some(wanted), _) if choices.iter().any(|choice| choice == wanted) => Ok(wanted.to_owned()),
        (None, [only]) => Ok(only.clone()),
        _ => Err(ImportError::Choose { what, flag, choices }),
    }
}
