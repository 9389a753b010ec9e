//! People: searches with several fingers, duplicates, attributes, corrections, and one-to-one comparison.

mod corrections;
mod searches;
