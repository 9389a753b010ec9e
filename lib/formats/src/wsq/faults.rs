//! How the WSQ decoder names a file in its errors.

use crate::error::FormatError;

pub const WHAT: &str = "WSQ image";

pub fn damaged(how: &str) -> FormatError {
    FormatError::damaged(WHAT, how)
}
