//! The names of a token's roles, as they are stored, typed and shown.

use std::str::FromStr;

use crate::v1::Role;
use crate::{Error, invalid};

impl Role {
    pub const ALL: [Self; 6] =
        [Self::Search, Self::Review, Self::Add, Self::Delete, Self::Enrol, Self::Admin];
    pub const NAMES: &str = "search, review, add, delete, enrol or admin";

    /// Whether a token with this role may do what needs `other`.
    pub fn includes(self, other: Self) -> bool {
        self == other
            || matches!(
                (self, other),
                (Self::Admin, _)
                    | (Self::Review, Self::Search)
                    | (Self::Enrol, Self::Add | Self::Delete)
            )
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "none",
            Self::Search => "search",
            Self::Review => "review",
            Self::Add => "add",
            Self::Delete => "delete",
            Self::Enrol => "enrol",
            Self::Admin => "admin",
        }
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let name = name.trim().replace("enroll", "enrol");
        let role = Self::ALL.into_iter().find(|role| role.name() == name);
        role.ok_or_else(|| invalid(format!("a role is {}", Self::NAMES)))
    }
}
