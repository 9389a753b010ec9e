//! Where the attributes that `--attribute` names come from: a manifest's column or a Type-2 field.

use std::collections::{BTreeMap, HashMap};

use ridgeline_formats::SubjectField;
use ridgeline_formats::manifest::DATE;

use crate::inputs::Input;
use crate::output::WrongCall;

#[derive(Clone)]
pub struct Attribute {
    name: String,
    /// A column's name, or a field such as 2.018.
    source: String,
    is_field: bool,
}

pub fn parse(text: &str) -> Result<Attribute, String> {
    let (name, source) = text.split_once('=').unwrap_or((text, text));
    let (name, source) = (name.trim().to_lowercase(), source.trim().to_owned());
    if name.is_empty() || source.is_empty() {
        return Err("give NAME, NAME=COLUMN or NAME=FIELD, such as sex or name=2.018".into());
    }
    let is_field =
        source.contains('.') && source.chars().all(|it| it.is_ascii_digit() || it == '.');
    if is_field && source.parse::<SubjectField>().is_err() {
        return Err(format!("{source} is not a Type-2 field from 2.003 up"));
    }
    Ok(Attribute { name, source, is_field })
}

#[derive(Clone, Default)]
pub struct Attributes(pub Vec<Attribute>);

impl Attributes {
    pub fn columns(&self) -> Vec<&str> {
        self.0.iter().filter(|it| !it.is_field).map(|it| &*it.source).collect()
    }

    /// By name.
    pub fn fields(&self) -> BTreeMap<String, String> {
        self.0
            .iter()
            .filter(|it| it.is_field)
            .map(|it| (it.name.clone(), it.source.clone()))
            .collect()
    }

    /// By name: the values in the input's row.
    pub fn of(&self, input: &Input) -> BTreeMap<String, String> {
        let value = |it: &Attribute| Some((it.name.clone(), input.cells.get(&it.source)?.clone()));
        self.0.iter().filter_map(value).filter(|(_, value)| !value.is_empty()).collect()
    }

    /// Refuses a column that no manifest has. A wrong attribute hides a person from a filtered
    /// search, so a row that contradicts an earlier row of its subject gets a fault.
    pub fn check(&self, inputs: &mut [Input]) -> Result<(), WrongCall> {
        let is_absent = |column: &&str| !inputs.iter().any(|it| it.cells.contains_key(*column));
        let has_usable_inputs = inputs.iter().any(|input| input.fault.is_none());
        if let Some(column) =
            self.columns().into_iter().find(is_absent).filter(|_| has_usable_inputs)
        {
            return Err(WrongCall(format!(
                "--attribute: no manifest has a column {column:?}; for a transaction, name the field, as in name=2.018"
            )));
        }
        let mut first_values = HashMap::new();
        for input in inputs {
            for (name, value) in self.of(input) {
                let key = (input.subject.clone().unwrap_or_else(|| input.name()), name.clone());
                if value == DATE {
                    input.fault.get_or_insert(format!("the workbook holds {name:?} as a date; format the column as text, or save it as CSV"));
                } else if *first_values.entry(key).or_insert(value.to_lowercase())
                    != value.to_lowercase()
                {
                    input.fault.get_or_insert(format!(
                        "an earlier row of the subject has another {name:?}"
                    ));
                }
            }
        }
        Ok(())
    }
}
