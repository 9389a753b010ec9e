//! Subjects that come from the names of files and folders. Two of one name must not become one person.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use ridgeline_formats::manifest::NO_SUBJECT;
use ridgeline_formats::stem;

use crate::inputs::{Input, spelling};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum SubjectFrom {
    #[default]
    File,
    Folder,
}

/// Gives each file without a subject the name of its folder. Two folders of one name are refused:
/// they may be two people, or `left` and `right` inside each person's folder.
pub fn from_folders(inputs: &mut [Input]) {
    // The folder is resolved and the file is not, since it may be a link into a shared store.
    let folder_of =
        |input: &Input| std::path::absolute(&input.path).ok()?.parent()?.canonicalize().ok();
    let name_of = |folder: &PathBuf| Some(spelling(&folder.file_name()?.to_string_lossy()));
    let mut unnamed = Vec::from_iter(
        inputs
            .iter_mut()
            .filter(|input| input.subject.is_none())
            .map(|input| (folder_of(input), input)),
    );
    let mut by_name: HashMap<_, BTreeSet<_>> = HashMap::new();
    for folder in unnamed.iter().filter_map(|(folder, _)| folder.clone()) {
        by_name.entry(name_of(&folder)).or_default().insert(folder);
    }
    for (folder, input) in &mut unnamed {
        input.subject = folder.as_ref().and_then(name_of);
        let other = by_name
            .get(&input.subject)
            .and_then(|all| all.iter().find(|other| Some(*other) != folder.as_ref()));
        let fault = match other {
            _ if input.subject.is_none() => "it has no folder to take a subject from".into(),
            Some(other) => format!(
                "its folder has the same name as {}; give subjects in a manifest",
                other.display()
            ),
            None => continue,
        };
        input.fault.get_or_insert(fault);
        input.subject = Some(NO_SUBJECT.into());
    }
}

/// The fault of each input, by its index, that would share its stem as a subject with another file.
pub fn clashes(inputs: &[Input]) -> HashMap<usize, String> {
    let mut by_stem: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, input) in inputs.iter().enumerate().filter(|(_, input)| input.subject.is_none()) {
        by_stem.entry(spelling(stem(&input.name()))).or_default().push(index);
    }
    let mut faults = HashMap::new();
    for (subject, sharers) in by_stem.into_iter().filter(|(_, sharers)| sharers.len() > 1) {
        let files: Vec<_> = sharers
            .into_iter()
            .filter_map(|index| Some((index, inputs[index].path.canonicalize().ok()?)))
            .collect();
        for (index, file) in &files {
            if let Some((other, _)) = files.iter().find(|(_, other)| other != file) {
                let other = inputs[*other].name();
                let fault = format!(
                    "its name would give it the same subject as {other}, {subject:?}; give subjects in a manifest"
                );
                faults.insert(*index, fault);
            }
        }
    }
    faults
}
