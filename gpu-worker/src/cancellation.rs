//! Lets an extraction stop between two runs of a network once its caller has left.

use std::cell::RefCell;
use std::sync::Weak;

thread_local! {
    static CALLER: RefCell<Option<Weak<()>>> = const { RefCell::new(None) };
}

/// This thread's work is wanted for as long as `caller` lives.
pub fn work_for(caller: &Weak<()>) {
    CALLER.set(Some(caller.clone()));
}

pub fn is_cancelled() -> bool {
    CALLER.with_borrow(|caller| caller.as_ref().is_some_and(|caller| caller.strong_count() == 0))
}
