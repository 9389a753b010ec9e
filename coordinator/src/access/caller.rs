//! Who is calling, and which roles they have.

use ridgeline_proto::v1::Role;
use ridgeline_proto::{Code, Result};

#[derive(Clone, Debug)]
pub struct Caller {
    name: String,
    roles: Vec<Role>,
    /// It showed a token, which can be revoked while its stream lasts.
    pub has_token: bool,
}

impl Caller {
    /// Whoever opened the data folder, and so can read and change all of it anyway.
    pub fn local() -> Self {
        let account =
            std::env::var("USER").map_or_else(|_| String::new(), |user| format!(":{user}"));
        Self { name: format!("local{account}"), roles: vec![Role::Admin], has_token: false }
    }

    /// One of the coordinator's own jobs. No token's name holds a colon.
    pub fn job(name: &str) -> Self {
        Self { name: format!("job:{name}"), roles: vec![Role::Admin], has_token: false }
    }

    pub fn of_token(name: String, roles: Vec<Role>) -> Self {
        Self { name, roles, has_token: true }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn roles(&self) -> &[Role] {
        &self.roles
    }

    pub fn require(&self, role: Role) -> Result<()> {
        self.require_any(&[role])
    }

    pub fn require_any(&self, roles: &[Role]) -> Result<()> {
        if self.roles.iter().any(|held| roles.iter().any(|role| held.includes(*role))) {
            return Ok(());
        }
        let wanted: Vec<_> = roles.iter().map(|role| role.name()).collect();
        let cause = format!("the token {:?} lacks the role {}", self.name, wanted.join(" or "));
        Err(Code::Forbidden.because(cause))
    }
}
