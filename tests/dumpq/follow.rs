//! `--follow`, on files that grow and rotate.
