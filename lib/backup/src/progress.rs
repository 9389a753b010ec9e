//! How a long run tells its caller where it stands.

pub trait Progress {
    /// Begins a task, such as "Verifying" 40 "packs", and ends the one before.
    fn begin(&mut self, task: &str, total: u64, unit: &str);

    fn advance(&mut self, done: u64);

    /// Reports a fault that the run has overcome.
    fn warn(&mut self, warning: &str);
}
