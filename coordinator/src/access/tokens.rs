//! The tokens that programs show. The cluster keeps only the hash of a token's secret.

use std::time::{Duration, SystemTime};

use ridgeline_proto::v1::{
    self, CreateTokenRequest, CreateTokenResponse, ListTokensResponse, RevokeTokenRequest, Role,
    RotateTokenRequest,
};
use ridgeline_proto::{Code, Result, invalid};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::audit::{Action, AuditEntry, AuditTrail};
use super::caller::{Caller, Grant};
use super::passes::Pass;
use crate::metastore::blobs::sha256;
use crate::metastore::clock::{now, parse_date_or_time, time_text};
use crate::metastore::names;
use crate::metastore::store::{Records, Store, from_json};

/// By name.
const TOKEN_PREFIX: &str = "token/";
/// From a secret's hash to its token's name. It stays for ever, so that no old secret is adopted.
const SECRET_PREFIX: &str = "secret/";
/// From the hash of a secret that was rotated away to the time at which it ends.
const RETIRED_PREFIX: &str = "retired-secret/";
const MIN_SECRET_BYTES: usize = 32;
const MAX_LIFETIME: Duration = Duration::from_secs(100 * 366 * 86_400);

/// A stored record.
#[derive(Clone, Serialize, Deserialize)]
pub struct Token {
    name: String,
    #[serde(flatten)]
    grant: Grant,
    created: String,
    revoked: Option<String>,
    expires: Option<String>,
    rotated: Option<String>,
}

impl Token {
    fn new(name: &str, grant: Grant, expires: Option<String>) -> Self {
        Self { name: name.into(), grant, created: now(), revoked: None, expires, rotated: None }
    }

    fn key(name: &str) -> String {
        format!("{TOKEN_PREFIX}{name}")
    }

    pub fn find(records: &mut Records, name: &str) -> Result<Self> {
        let token = records.get(&Self::key(name))?;
        token.ok_or_else(|| Code::NotFound.because(format!("there is no token {name:?}")))
    }

    pub fn all(records: &mut Records) -> Result<Vec<Self>> {
        records.all(TOKEN_PREFIX)
    }

    /// The name of the token whose secret has this hash, and when the secret ends if it is an old one.
    pub fn of_secret(records: &mut Records, hash: &str) -> Result<(String, Option<String>)> {
        let name = records.get(&format!("{SECRET_PREFIX}{hash}"))?;
        let unknown = || Code::Unauthenticated.because("the token is not one of this cluster's");
        Ok((name.ok_or_else(unknown)?, records.get(&format!("{RETIRED_PREFIX}{hash}"))?))
    }

    /// Fails unless the token is valid.
    pub fn caller(self) -> Result<Caller> {
        let cause = match self.expires {
            _ if self.revoked.is_some() => "the token has been revoked".into(),
            Some(time) if time <= now() => format!("the token expired at {time}"),
            _ => return Ok(Caller::new(self.name, vec![self.grant])),
        };
        Err(Code::Unauthenticated.because(cause))
    }

    fn is_valid_admin(&self) -> bool {
        self.clone().caller().is_ok_and(|caller| caller.has(Role::Admin))
    }

    /// When a new secret ends that is to last as long as the present one.
    fn renewed_expiry(&self) -> Option<String> {
        let [began, ends] =
            [self.rotated.as_ref().unwrap_or(&self.created), self.expires.as_ref()?]
                .map(|time| parse_date_or_time(time).unwrap_or(SystemTime::UNIX_EPOCH));
        Some(time_text(SystemTime::now() + ends.duration_since(began).unwrap_or_default()))
    }

    fn public(&self) -> v1::Token {
        let v1::Grant { roles, galleries } = self.grant.public();
        v1::Token {
            name: self.name.clone(),
            roles,
            galleries,
            created: self.created.clone(),
            revoked: self.revoked.clone().unwrap_or_default(),
            expires: self.expires.clone().unwrap_or_default(),
            rotated: self.rotated.clone().unwrap_or_default(),
        }
    }

    fn save_with(&self, records: &mut Records, secret: &str) -> v1::Token {
        records.put(&Self::key(&self.name), self);
        records.put(&secret_key(secret), &self.name);
        self.public()
    }
}

/// 256 random bits, too many to guess, so a plain hash guards them at rest.
pub fn new_secret() -> String {
    format!("rl_{}", hex::encode(rand::random::<[u8; 32]>()))
}

fn secret_key(secret: &str) -> String {
    format!("{SECRET_PREFIX}{}", sha256(secret.as_bytes()))
}

/// A date, a time in UTC, or how long from now. It is `None` for no text.
fn future_time(text: &str) -> Result<Option<String>> {
    let (text, now) = (text.trim(), SystemTime::now());
    if text.is_empty() {
        return Ok(None);
    }
    let left = match parse_date_or_time(text) {
        Some(time) => time.duration_since(now).ok(),
        None => humantime::parse_duration(text).ok(),
    };
    let left = left.filter(|left| *left <= MAX_LIFETIME).ok_or_else(|| {
        let forms = "a date (2031-03-01), a time in UTC or a length of time (90days)";
        invalid(format!("{text:?} is not {forms} within the next 100 years"))
    })?;
    Ok(Some(time_text(now + left)))
}

#[derive(Clone)]
pub struct Tokens {
    pub metadata: Store,
    pub audit: AuditTrail,
}

impl Tokens {
    pub async fn has_tokens(&self) -> Result<bool> {
        Ok(!self.metadata.read().await?.page(TOKEN_PREFIX, "", 1)?.is_empty())
    }

    /// Makes `secret` an admin token, unless the cluster knows it already, revoked or not.
    /// It is for those who control a coordinator's files, and is no part of the API.
    pub async fn adopt_admin_token(&self, secret: &str) -> Result<()> {
        if secret.len() < MIN_SECRET_BYTES || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause =
                format!("a token is at least {MIN_SECRET_BYTES} ASCII characters with no space");
            return Err(Code::Invalid.because(cause));
        }
        let known = |records: &mut Records| records.get::<String>(&secret_key(secret));
        if known(&mut self.metadata.read().await?)?.is_some() {
            return Ok(());
        }
        let adopt = self.metadata.update(|records| {
            if let Some(name) = known(records)? {
                return Ok(name);
            }
            let (mut name, mut number) = ("admin".to_owned(), 1);
            while records.get::<Token>(&Token::key(&name))?.is_some() {
                number += 1;
                name = format!("admin-{number}");
            }
            Ok(Token::new(&name, Grant::admin(), None).save_with(records, secret).name)
        });
        let entry =
            AuditEntry::new(&Caller::local(), Action::CreateToken, json!({ "roles": ["admin"] }));
        self.audit.record_change(entry, adopt, |name| json!({ "name": name })).await.map(drop)
    }

    pub async fn create_token(
        &self,
        caller: &Caller,
        request: CreateTokenRequest,
    ) -> Result<CreateTokenResponse> {
        let name = names::plain_name("a token", &request.name)?;
        if name == "local" {
            return Err(invalid("the name \"local\" stands for commands run with --data"));
        }
        let grant = Grant::new(&Vec::from_iter(request.roles()), &request.galleries)?;
        let mut settings = json!(grant);
        settings["name"] = json!(name);
        let (token, secret) =
            (Token::new(name, grant, future_time(&request.expires)?), new_secret());
        token.expires.iter().for_each(|time| settings["expires"] = json!(time));
        let create =
            self.metadata.update(|records| match records.get::<Token>(&Token::key(name))? {
                Some(_) => {
                    Err(Code::Refused.because(format!("the token name {name:?} has been used")))
                }
                None => Ok(token.save_with(records, &secret)),
            });
        let entry = AuditEntry::new(caller, Action::CreateToken, settings);
        let token = self.audit.record_change(entry, create, |_| json!({ "name": name })).await?;
        Ok(CreateTokenResponse { token: Some(token), secret })
    }

    pub async fn list_tokens(&self) -> Result<ListTokensResponse> {
        let tokens = Token::all(&mut self.metadata.read().await?)?;
        Ok(ListTokensResponse { tokens: tokens.iter().map(Token::public).collect() })
    }

    pub async fn rotate_token(
        &self,
        caller: &Caller,
        request: RotateTokenRequest,
    ) -> Result<CreateTokenResponse> {
        let (name, secret) = (names::plain_name("a token", &request.name)?, new_secret());
        let expires = future_time(&request.expires)?;
        let old_ends = future_time(&request.grace)?.unwrap_or_else(now);
        let rotate = self.metadata.update(|records| {
            let token = Token::find(records, name)?;
            if token.revoked.is_some() {
                return Err(Code::Refused.because(format!("the token {name:?} has been revoked")));
            }
            // The grace must not bring back or prolong a secret.
            let old_ends = token.expires.clone().into_iter().fold(old_ends.clone(), Ord::min);
            for (key, holder) in records.page(SECRET_PREFIX, "", usize::MAX)? {
                if from_json::<String>(&holder)? == name {
                    let retired = key.replacen(SECRET_PREFIX, RETIRED_PREFIX, 1);
                    if records.get::<String>(&retired)?.is_none_or(|ends| ends > old_ends) {
                        records.put(&retired, &old_ends);
                    }
                }
            }
            Pass::end_all(records, name, &old_ends)?;
            let expires = expires.clone().or_else(|| token.renewed_expiry());
            Ok(Token { expires, rotated: Some(now()), ..token }.save_with(records, &secret))
        });
        let settings = json!({ "name": name, "old_secret_ends": old_ends });
        let entry = AuditEntry::new(caller, Action::RotateToken, settings);
        let token = self.audit.record_change(entry, rotate, |_| json!("rotated")).await?;
        Ok(CreateTokenResponse { token: Some(token), secret })
    }

    pub async fn revoke_token(
        &self,
        caller: &Caller,
        request: RevokeTokenRequest,
    ) -> Result<v1::Token> {
        let name = names::plain_name("a token", &request.name)?;
        let revoke = self.metadata.update(|records| {
            let admins = Token::all(records)?.into_iter().filter(Token::is_valid_admin).count();
            let mut token = Token::find(records, name)?;
            if token.is_valid_admin() && admins == 1 {
                return Err(
                    Code::Refused.because("this is the last admin token; create another first")
                );
            }
            token.revoked.get_or_insert_with(now);
            records.put(&Token::key(name), &token);
            Ok(token.public())
        });
        let entry = AuditEntry::new(caller, Action::RevokeToken, json!({ "name": name }));
        self.audit.record_change(entry, revoke, |_| json!("revoked")).await
    }
}
