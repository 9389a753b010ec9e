//! The names of a token's roles, as they are stored, typed and shown.

use crate::v1::Role;

impl Role {
    pub const ALL: [Self; 4] = [Self::Search, Self::Review, Self::Enrol, Self::Admin];

    /// Whether a token with this role may do what needs `other`.
    pub fn includes(self, other: Self) -> bool {
        self == other || self == Self::Admin || (self, other) == (Self::Review, Self::Search)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "none",
            Self::Search => "search",
            Self::Review => "review",
            Self::Enrol => "enrol",
            Self::Admin => "admin",
        }
    }
}
