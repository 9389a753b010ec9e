//! Writes the files that a command was asked for.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::output::WrongCall;

/// Writes `first` itself as number 1, and OUT-2 and so on after it. It never overwrites `input`.
pub fn save(first: &Path, number: usize, content: &[u8], input: Option<&Path>) -> Result<PathBuf> {
    let mut name = first.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    name.extend(first.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
    let path = if number == 1 { first.to_owned() } else { first.with_file_name(name) };
    let input = input.and_then(|input| input.canonicalize().ok());
    if input.is_some() && path.canonicalize().ok() == input {
        bail!(WrongCall(format!("{} is the file being read", path.display())));
    }
    fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
