//! Lists the files that `polybolt new` carries: its templates, and the adapters' source.
//!
//! Embedding whole folders would take in what builds and tests leave there, and compile the host again after each.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const CARRIED: [&str; 5] = [
    "templates",
    "adapters/python/src/polybolt",
    "adapters/ruby/lib",
    "adapters/dotnet/Component.props",
    "adapters/dotnet/Polybolt",
];
const LEFTOVER_FOLDERS: [&str; 3] = ["__pycache__", "bin", "obj"];
const EXTENSIONS: [&str; 10] =
    ["cs", "csproj", "md", "props", "py", "rb", "sh", "txt", "typed", "yaml"];

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    CARRIED.iter().try_for_each(|path| gather(Path::new(path), &mut files))?;
    files.sort();
    let mut list = String::new();
    for file in files {
        println!("cargo::rerun-if-changed={}", file.display());
        let whole = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {file:?})"#);
        list += &format!("({file:?}, include_str!({whole})),\n");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("carried.rs"), format!("&[\n{list}]"))
}

fn gather(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let is_source = path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known));
    if is_source || path.ends_with(".gitignore") {
        files.push(path.to_owned());
    } else if path.is_dir() && !LEFTOVER_FOLDERS.iter().any(|name| path.ends_with(name)) {
        fs::read_dir(path)?.try_for_each(|entry| gather(&entry?.path(), files))?;
    }
    Ok(())
}
