//! `export`, `watch` and `inspect --export`, and what they share with `search --reply`.

pub mod export;
pub mod watch;

use std::path::Path;

use ridgeline_proto::v1::{
    AnswerTransactionRequest, AnswerTransactionResponse, SearchRequest, WrittenTransaction,
};
use ridgeline_proto::{Error, invalid, retry};
use serde::Serialize;

use crate::connection::Connection;
use crate::inputs::Input;
use crate::saving;

/// A transaction in its file.
#[derive(Serialize)]
pub struct Saved {
    path: String,
    r#type: String,
    control_number: String,
}

impl Saved {
    pub fn in_words(&self) -> String {
        format!("Wrote {} ({}).", self.path, self.r#type)
    }
}

/// `search` gives the gallery and the options.
pub async fn answer(
    connection: &Connection,
    input: &Input,
    search: SearchRequest,
) -> Result<AnswerTransactionResponse, Error> {
    let SearchRequest { gallery, markup, options, .. } = search;
    let file = Some(input.load().await.map_err(invalid)?);
    let request = AnswerTransactionRequest { gallery, file, markup, options };
    let answer =
        retry(|| async { connection.transactions().answer_transaction(request.clone()).await });
    Ok(answer.await?.into_inner())
}

pub fn save(
    first: &Path,
    written: Vec<WrittenTransaction>,
    input: Option<&Path>,
) -> anyhow::Result<Vec<Saved>> {
    let save = |(number, WrittenTransaction { r#type, control_number, content })| {
        let path = saving::save(first, number, &content, input)?.to_string_lossy().into();
        Ok(Saved { path, r#type, control_number })
    };
    (1..).zip(written).map(save).collect()
}
