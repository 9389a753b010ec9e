//! What stands for a token in a browser, so that no token is put in a link or left in its storage.
//!
//! A code is spent on one session. Both end after [`LIFETIME`], or when their token is revoked.

use std::time::{Duration, SystemTime};

use ridgeline_proto::v1::{CreateSignInCodeRequest, CreateSignInCodeResponse};
use ridgeline_proto::{Code, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::audit::{Action, AuditEntry, AuditTrail};
use super::caller::Caller;
use super::tokens::{bearer, bearer_of, new_secret, token_name};
use crate::metastore::blobs::sha256;
use crate::metastore::clock::now;
use crate::metastore::store::{Records, Store, from_json};

/// Both are by the hash of the secret.
const CODE_PREFIX: &str = "sign-in/";
const SESSION_PREFIX: &str = "session/";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);

/// A stored record: a code or a session.
#[derive(Serialize, Deserialize)]
struct Pass {
    token: String,
    /// RFC 3339, which sorts as time does.
    expires: String,
}

impl Pass {
    /// Also clears out those of its kind that have expired.
    fn issue(records: &mut Records, prefix: &str, token: &str, secret: &str) -> Result<Self> {
        for (key, pass) in records.page(prefix, "", usize::MAX)? {
            if from_json::<Self>(&pass)?.expires <= now() {
                records.delete(&key);
            }
        }
        let expires = humantime::format_rfc3339_seconds(SystemTime::now() + LIFETIME).to_string();
        let pass = Self { token: token.into(), expires };
        records.put(&key(prefix, secret), &pass);
        Ok(pass)
    }

    /// The name of the token that `secret` stands for.
    fn holder(records: &mut Records, prefix: &str, secret: &str) -> Result<Option<String>> {
        match records.get::<Self>(&key(prefix, secret))? {
            Some(pass) if pass.expires <= now() => {
                Err(Code::Unauthenticated.because("the sign-in has expired"))
            }
            pass => Ok(pass.map(|pass| pass.token)),
        }
    }
}

#[derive(Serialize)]
pub struct Session {
    secret: String,
    name: String,
    roles: Vec<&'static str>,
    expires: String,
}

fn key(prefix: &str, secret: &str) -> String {
    format!("{prefix}{}", sha256(secret.as_bytes()))
}

/// A session cannot start another, or it would never end.
fn admit(records: &mut Records, code_or_token: &str) -> Result<Caller> {
    let name = match Pass::holder(records, CODE_PREFIX, code_or_token)? {
        Some(name) => name,
        None => token_name(records, code_or_token)?,
    };
    bearer_of(records, name)
}

#[derive(Clone)]
pub struct Sessions {
    pub metadata: Store,
    pub audit: AuditTrail,
}

impl Sessions {
    /// Checks the value of an `authorization` header.
    pub async fn authenticate(&self, authorization: Option<&str>) -> Result<Caller> {
        let secret = bearer(authorization)?;
        let mut records = self.metadata.read().await?;
        let name = match Pass::holder(&mut records, SESSION_PREFIX, secret)? {
            Some(name) => name,
            None => token_name(&mut records, secret)?,
        };
        bearer_of(&mut records, name)
    }

    pub async fn create_sign_in_code(
        &self,
        caller: &Caller,
        request: CreateSignInCodeRequest,
    ) -> Result<CreateSignInCodeResponse> {
        let name = if request.name.is_empty() { caller.name() } else { &request.name };
        let code = new_secret();
        let issue = self.metadata.update(|records| {
            bearer_of(records, name.into())
                .map_err(|_| Code::NotFound.because(format!("there is no valid token {name:?}")))?;
            Pass::issue(records, CODE_PREFIX, name, &code)
        });
        let entry = AuditEntry::new(caller, Action::SignIn, json!({ "link_for": name }));
        self.audit.record_change(entry, issue, |pass| json!({ "expires": pass.expires })).await?;
        Ok(CreateSignInCodeResponse { code })
    }

    pub async fn sign_in(&self, authorization: Option<&str>) -> Result<Session> {
        let (shown, secret) = (bearer(authorization)?, new_secret());
        let caller = admit(&mut self.metadata.read().await?, shown)?;
        let issue = self.metadata.update(|records| {
            admit(records, shown)?;
            records.delete(&key(CODE_PREFIX, shown));
            Pass::issue(records, SESSION_PREFIX, caller.name(), &secret)
        });
        let entry = AuditEntry::new(&caller, Action::SignIn, json!({}));
        let Pass { token, expires } = self
            .audit
            .record_change(entry, issue, |pass| json!({ "expires": pass.expires }))
            .await?;
        let roles = caller.roles().iter().map(|role| role.name()).collect();
        Ok(Session { secret, name: token, roles, expires })
    }

    pub async fn sign_out(&self, authorization: Option<&str>) -> Result<()> {
        let key = key(SESSION_PREFIX, bearer(authorization)?);
        let end = self.metadata.update(|records| {
            if records.get::<Pass>(&key)?.is_some() {
                records.delete(&key);
            }
            Ok(())
        });
        end.await
    }
}
