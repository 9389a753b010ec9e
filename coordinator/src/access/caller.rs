//! Who is calling, and which roles they have in which galleries.

use ridgeline_proto::v1::{self, Role};
use ridgeline_proto::{Code, Result, invalid};
use serde::{Deserialize, Serialize};

use crate::metastore::names;

/// Some roles in some galleries. It is part of a stored record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    roles: Vec<String>,
    /// Empty for all of them.
    #[serde(default)]
    galleries: Vec<String>,
}

impl Grant {
    pub fn new(roles: &[Role], galleries: &[String]) -> Result<Self> {
        let roles = Vec::from_iter(Role::ALL.into_iter().filter(|role| roles.contains(role)));
        if roles.is_empty() {
            return Err(invalid(format!("give a role: {}", Role::NAMES)));
        }
        if roles.contains(&Role::Admin) && !galleries.is_empty() {
            return Err(invalid(
                "an admin makes tokens and backups, and so cannot be limited to some galleries",
            ));
        }
        let galleries = galleries
            .iter()
            .map(|name| names::plain_name("a gallery", name.trim()).map(String::from));
        Ok(Self {
            roles: roles.iter().map(|role| role.name().into()).collect(),
            galleries: galleries.collect::<Result<_>>()?,
        })
    }

    pub fn admin() -> Self {
        Self { roles: vec![Role::Admin.name().into()], galleries: Vec::new() }
    }

    fn roles(&self) -> impl Iterator<Item = Role> {
        self.roles.iter().filter_map(|name| name.parse().ok())
    }

    fn covers(&self, gallery: &str) -> bool {
        self.galleries.is_empty() || self.galleries.iter().any(|name| name == gallery)
    }

    pub fn public(&self) -> v1::Grant {
        v1::Grant {
            roles: self.roles().map(i32::from).collect(),
            galleries: self.galleries.clone(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Caller {
    name: String,
    grants: Vec<Grant>,
    /// The hash of the secret that it showed, which may lapse while its stream lasts.
    pub credential: Option<String>,
}

impl Caller {
    /// Whoever opened the data folder, and so can read and change all of it anyway.
    pub fn local() -> Self {
        let account =
            std::env::var("USER").map_or_else(|_| String::new(), |user| format!(":{user}"));
        Self::new(format!("local{account}"), vec![Grant::admin()])
    }

    /// One of the coordinator's own jobs. No token's name holds a colon.
    pub fn job(name: &str) -> Self {
        Self::new(format!("job:{name}"), vec![Grant::admin()])
    }

    pub fn new(name: String, grants: Vec<Grant>) -> Self {
        Self { name, grants, credential: None }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn grants(&self) -> &[Grant] {
        &self.grants
    }

    pub fn roles(&self) -> Vec<Role> {
        let is_held = |role: &Role| self.grants.iter().flat_map(Grant::roles).any(|it| it == *role);
        Role::ALL.into_iter().filter(is_held).collect()
    }

    pub fn may_see(&self, gallery: &str) -> bool {
        self.grants.iter().any(|grant| grant.covers(gallery))
    }

    /// The caller with only the roles that they have in this gallery. The refusal is the same
    /// whether or not the gallery exists.
    pub fn in_gallery(&self, gallery: &str) -> Result<Self> {
        let gallery = names::gallery_name(gallery)?;
        if !self.may_see(gallery) {
            let cause = format!("{:?} has no access to the gallery {gallery:?}", self.name);
            return Err(Code::Forbidden.because(cause));
        }
        let mut caller = self.clone();
        caller.grants.retain(|grant| grant.covers(gallery));
        Ok(caller)
    }

    pub fn has(&self, role: Role) -> bool {
        match role {
            Role::Enrol => self.has(Role::Add) && self.has(Role::Delete),
            _ => self.grants.iter().flat_map(Grant::roles).any(|held| held.includes(role)),
        }
    }

    /// Whether a case with these members is open to the caller. One with none is open to all.
    pub fn is_among(&self, members: &[String]) -> bool {
        members.is_empty() || members.contains(&self.name) || self.has(Role::Admin)
    }

    pub fn require(&self, role: Role) -> Result<()> {
        self.require_any(&[role])
    }

    pub fn require_any(&self, roles: &[Role]) -> Result<()> {
        if roles.iter().any(|role| self.has(*role)) {
            return Ok(());
        }
        let mut wanted: Vec<_> = roles.iter().map(|role| role.name()).collect();
        if roles.iter().any(|role| matches!(role, Role::Add | Role::Delete)) {
            wanted.insert(0, Role::Enrol.name());
        }
        let cause = format!("{:?} lacks the role {}", self.name, wanted.join(" or "));
        Err(Code::Forbidden.because(cause))
    }
}
