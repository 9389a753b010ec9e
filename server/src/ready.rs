//! What a server says once it takes calls.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

/// Is told, once, that the server is ready.
pub type OnReady<'a, T> = &'a dyn Fn(&T) -> std::io::Result<()>;

/// What `serve` and `cluster local` print once they take calls.
#[derive(Serialize)]
pub struct Ready {
    pub server: String,
    pub console: String,
    /// The link that signs in to the console. There is none if the token file holds no admin token.
    pub sign_in: Option<String>,
    pub token_file: PathBuf,
    pub processes: Vec<Process>,
}

#[derive(Clone, Serialize)]
pub struct Process {
    pub role: &'static str,
    pub pid: u32,
    /// Where its probes and metrics are.
    pub http: String,
    /// The settings file that starts it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<PathBuf>,
}

impl Ready {
    pub fn offer_sign_in(&mut self, code: Result<String>) {
        self.sign_in = code.ok().map(|code| format!("{}/#sign-in={code}", self.console));
    }
}
